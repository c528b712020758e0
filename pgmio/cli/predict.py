"""`pgmio predict`"""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

import pgmio
from pgmio.cli.command import Result
from pgmio.cli.options import DataPath, ModelPath, Resources, Scheduler, TableOut, written_to
from pgmio.cli.table_options import ReadFlags
from pgmio.cli.terminal import bar, grid, styled
from pgmio.core.text import plural

_STATES_SHOWN = 12


def predict(
    model: ModelPath,
    data: DataPath,
    out: TableOut,
    resources: Resources,
    reading: ReadFlags,
    target: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VAR", help="What to predict. Default: the model's target or latent class."
        ),
    ] = None,
    fill: Annotated[
        bool, typer.Option("--fill", help="Give each row's empty cells their most probable states.")
    ] = False,
    scheduler: Scheduler = None,
) -> Result:
    """Write each row with its posteriors and its log-probability.

    Example: pgmio predict penguins.json samples/penguins.csv --target species --out guesses.csv
    """
    from pgmio.api.outputs import write_predictions

    engine = pgmio.Engine(pgmio.load(model), **vars(resources))
    summary = write_predictions(
        engine, data, out, target or (), fill, reading.keywords(), scheduler
    )

    def show() -> Iterator[Any]:
        rows = summary["rows"]
        filled = f", with {plural(summary['filled_cells'], 'cell')} filled" if fill else ""
        yield f"Wrote {plural(rows, 'row')} to {written_to(out)}{filled}"
        for name, counts in summary["predicted"].items():
            shown = sorted(counts, key=lambda state: -counts[state])[:_STATES_SHOWN]
            yield styled(f"predicted({name})")
            yield grid(
                ((s, f"{n:,}", bar(n / rows)) for s, n in counts.items() if s in shown), "lrl"
            )
        if not summary["predicted"] and not fill:
            yield styled("Only log_prob was added; --target VAR adds a prediction.", "dim")

    return Result(summary, show)
