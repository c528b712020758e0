"""`pgmio compare`"""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Annotated, Any

import typer

import pgmio
from pgmio.cli.command import Result
from pgmio.cli.learn_options import MaxSize, TimeLimit
from pgmio.cli.options import DataPath, Resources, Scheduler, Seed, written_to
from pgmio.cli.table_options import ColumnFlags, ReadFlags, show_table_summary
from pgmio.cli.terminal import grid, styled
from pgmio.core.text import amount, duration
from pgmio.model import LANGUAGES


def _count(text: str) -> Any:
    return typer.Option(metavar="N", help=text, rich_help_panel="Random queries")


@dataclass(frozen=True)
class QueryFlags:
    queries: Annotated[int, _count("How many.")] = 1000
    query_variables: Annotated[int | None, _count("Variables asked about. Default: 4.")] = None
    evidence_variables: Annotated[int | None, _count("Variables given. Default: 3.")] = None


def compare(
    data: DataPath,
    questions: QueryFlags,
    columns: ColumnFlags,
    reading: ReadFlags,
    resources: Resources,
    out: Annotated[
        str | None,
        typer.Option("--out", "-o", metavar="REPORT.html", help="The report, with its plots."),
    ] = None,
    test: Annotated[
        str | None, typer.Option(metavar="DATA", help="Test rows. Default: a fifth of the table.")
    ] = None,
    models: Annotated[
        str | None, typer.Option(metavar="DIR", help="Keep every model in this folder.")
    ] = None,
    search: Annotated[
        str | None, typer.Option(metavar="auto|kes", help="The networks' search.")
    ] = None,
    max_size: MaxSize = None,
    time_limit: TimeLimit = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> Result:
    """Weigh size against accuracy for the three languages, and recommend a model.

    Example: pgmio compare samples/penguins.csv --out report.html
    """
    given: dict[str, Any] = {
        "test": test,
        "out": out,
        "models": models,
        "search": search,
        "max_size": max_size,
        "time_limit": time_limit,
        "seed": seed,
        "scheduler": scheduler,
    }
    result = pgmio.compare(
        data, **given | vars(questions) | vars(resources) | columns.keywords() | reading.keywords()
    )

    def show() -> Iterator[Any]:
        from pgmio.report.study.words import command, recommendation

        yield from show_table_summary(result["data"])
        yield ""
        yield styled(
            f"{len(result['models'])} models, judged on {amount(result['test_rows'])} test rows"
        )
        header = ["language", "", "effective size", "training", "test", "± s.e.", "a query"]
        yield grid(
            (row for kind, name in LANGUAGES.items() for row in _rows(result, kind, name)),
            "llrrrrr",
            header,
        )
        yield ""
        yield recommendation(result)
        yield styled(f"  {command(result)}", "cyan")
        yield "" if out is None else f"\nWrote {written_to(out)}"

    return Result(result, show)


def _rows(result: dict[str, Any], kind: str, name: str) -> Iterator[list[str]]:
    own = [model for model in result["models"] if model["kind"] == kind]
    for label, key in (("best by BIC", "bic_score"), ("most accurate", "test")) if own else ():
        model = max(own, key=itemgetter(key))
        figures = (f"{model[figure]:.3f}" for figure in ("train", "test", "test_se"))
        yield [
            name * (key == "bic_score"),
            label,
            amount(model["effective_size"]),
            *figures,
            duration(model["query_seconds"]),
        ]
