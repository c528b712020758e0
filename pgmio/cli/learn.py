"""`pgmio learn`"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

import pgmio
from pgmio.cli.command import Result
from pgmio.cli.info import show_sizes, show_structure
from pgmio.cli.learn_options import GivenFiles, LearnFlags
from pgmio.cli.options import DataPath, Resources, Scheduler, Seed, written_to
from pgmio.cli.score import show_classification
from pgmio.cli.table_options import ColumnFlags, ReadFlags, show_table_summary
from pgmio.cli.terminal import bar, grid, styled
from pgmio.core.text import amount, plural
from pgmio.model import LANGUAGES, Model

_VARIABLES_SHOWN, _ARCS_SHOWN, _LOSSES_SHOWN = 25, 60, 5
_WEAK_ARC = 0.2


def learn(
    context: typer.Context,
    data: DataPath,
    out: Annotated[
        str, typer.Option("--out", "-o", metavar="MODEL", help="Its suffix names the format. Or -.")
    ],
    flags: LearnFlags,
    files: GivenFiles,
    columns: ColumnFlags,
    reading: ReadFlags,
    resources: Resources,
    kind: Annotated[
        str | None,
        typer.Option(
            metavar="bn|nb|pdg|auto", help="The language; auto tries all three. Default: bn."
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="Learn a classifier of this column.")
    ] = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> Result:
    """Learn a model from a table.

    Example: pgmio learn samples/penguins.csv --out penguins.json
    """
    from pgmio.api.learning import learn_with_notes
    from pgmio.api.models import output_format

    format = output_format(out)
    keywords = {"kind": kind, "target": target, "seed": seed}
    keywords |= flags.keywords() | columns.keywords() | reading.keywords()
    model, notes = learn_with_notes(
        data, vars(files), keywords, **vars(resources), scheduler=scheduler
    )
    facts, provenance = pgmio.info(model), model.provenance or {}
    losses = pgmio.save(model, out, strict=context.params["strict"])

    def show() -> Iterator[Any]:
        yield from show_table_summary(provenance["data"], notes)
        if "cluster" in notes:
            yield _cluster(notes["cluster"], provenance["data"]["rows"])
        yield from _findings(model, provenance["report"])
        yield ""
        yield from show_sizes(facts)
        yield from _fit(provenance["report"])
        if "languages" not in provenance["report"] or facts.get("components", 0) <= 8:
            yield from show_structure(model, _VARIABLES_SHOWN)
        if "bootstrap" in provenance["report"]:
            yield from _arcs(provenance["report"]["bootstrap"])
        yield ""
        yield f"Wrote {written_to(out)}" + (
            f", with {plural(len(losses), 'change')}:" if losses else ""
        )
        yield from (f"  {loss}" for loss in losses[:_LOSSES_SHOWN])
        yield from filter(None, [format.remark])

    found = {"data": provenance["data"], "report": provenance["report"], "losses": losses}
    cluster = {"cluster": notes["cluster"]} if "cluster" in notes else {}
    return Result(facts | found | cluster, show)


def _cluster(facts: Mapping[str, int], rows: int) -> str:
    workers, here = plural(facts["workers"], "worker"), facts["rows_here"]
    if not facts["partitions"]:
        return f"The rows were read here, for the folds; {workers} ran the independent jobs"
    held = f"{workers} held the rows in {plural(facts['partitions'], 'partition')}"
    if not here:
        return f"{held}, and none had to leave"
    searched = "all of them" if here == rows else f"a sample of {here:,}"
    return f"{held}; the search ran in one place, on {searched}"


def _fit(report: Mapping[str, Any]) -> Iterator[str]:
    if report["mean_log_likelihood"] is not None:
        how = [
            f"{key} {report[key]}"
            for key in ("search", "estimate", "smoothing")
            if report.get(key) is not None
        ]
        fit = f"{report['mean_log_likelihood']:.4f} a row"
        yield f"Log-likelihood {fit}, BIC score {report['bic_score']:,.1f} ({', '.join(how)})"


def _findings(model: Model, report: Mapping[str, Any]) -> Iterator[Any]:
    if "cross_validation" in report:
        found = report["cross_validation"]
        heading = f"{found['folds']}-fold cross-validation"
        yield ""
        if "target" in found:
            yield from show_classification(heading, found)
        else:
            mean = found["mean_over_possible_rows"] or 0
            yield styled(f"{heading}: log-likelihood {mean:.4f} a row")
    if "sizes" in report:
        yield ""
        yield from _sizes(report, len(model.variables[next(iter(model.variables))].states))
    if "languages" in report:
        yield ""
        yield styled(f"Each language's best, on {plural(report['held_out_rows'], 'held-out row')}")
        rows = (
            [
                LANGUAGES[entry["kind"]],
                f"{entry['held_out']:.4f}",
                amount(entry["effective_size"]),
                styled(
                    ", ".join(f"{key} {value}" for key, value in entry["settings"].items()), "dim"
                ),
            ]
            for entry in report["languages"]
        )
        yield grid(rows, "lrrl", ["language", "log-likelihood", "effective size", "settings"])
        yield f"{report['why']} It was then fitted to all the rows."


def _sizes(report: Mapping[str, Any], chosen: int) -> Iterator[Any]:
    formats = {
        "components": ",",
        "log_likelihood": ",.2f",
        "parameters": ",",
        "aic": ",.1f",
        "bic": ",.1f",
        "entropy": ".3f",
    }
    header = ["classes", "log-likelihood", "parameters", "AIC", "BIC", "entropy"]
    if "held_out" in report["sizes"][0]:
        formats["held_out"], header = ".4f", [*header, "held out"]
    by = report["chosen_by"]
    name = {"aic": "AIC", "bic": "BIC", "held_out": "held-out rows"}.get(by, by)
    mark = f"<- best by {name}" * (len(report["sizes"]) > 1)
    rows = []
    for entry in report["sizes"]:
        cells = [
            "" if entry[key] is None else format(entry[key], spec) for key, spec in formats.items()
        ]
        best = entry["components"] == chosen
        rows.append([styled(cell, "bold" * best) for cell in [*cells, mark * best]])
    yield grid(rows, "r" * len(header) + "l", [*header, ""])
    yield styled(
        "  Lower AIC and BIC are better. An entropy near 1 means that the classes are distinct.",
        "dim",
    )


def _arcs(found: Mapping[str, Any]) -> Iterator[Any]:
    arcs = [arc for arc in found["arcs"] if arc["in_model"] or arc["strength"] >= _WEAK_ARC]
    rows = (
        [
            f"{arc['parent']} -> {arc['child']}",
            f"{arc['strength']:.0%}",
            bar(arc["strength"], 10),
            "" if arc["direction"] is None else f"{arc['direction']:.0%}",
            styled("" if arc["in_model"] else "not in the model", "dim"),
        ]
        for arc in arcs[:_ARCS_SHOWN]
    )
    yield ""
    yield styled(f"Arcs in {plural(found['samples'], 'resample')}")
    yield grid(rows, "lrlrl", ["arc", "present", "", "this way", ""])
    yield styled("  At 50% the rows do not tell the direction. --json lists every arc.", "dim")
