"""`pgmio score`"""

from collections.abc import Iterator
from typing import Any

import pgmio
from pgmio.cli.command import Result
from pgmio.cli.options import DataPath, ModelPath, Resources, Scheduler
from pgmio.cli.table_options import ReadFlags
from pgmio.cli.terminal import grid, styled

_MOST_CLASSES_SHOWN = 26


def score(
    model: ModelPath,
    data: DataPath,
    resources: Resources,
    reading: ReadFlags,
    scheduler: Scheduler = None,
) -> Result:
    """Measure how well a model fits a table, and how well it predicts its target if it has one.

    Example: pgmio score penguins.json samples/penguins.csv
    """
    engine = pgmio.Engine(pgmio.load(model), **vars(resources))
    found = engine.score(data, scheduler=scheduler, **reading.keywords())

    def show() -> Iterator[Any]:
        rows = [("rows", f"{found['rows']:,}", "")]
        rows.append(
            (
                "mean log-likelihood",
                f"{found['mean_log_likelihood']:.4f}",
                "natural log; higher is better",
            )
        )
        if found["impossible_rows"]:
            rest = f"the mean over the others is {found['mean_over_possible_rows']:.4f}"
            rows.append(("impossible rows", f"{found['impossible_rows']:,}", rest))
        if found["unseen_cells"]:
            rows.append(("unseen cells", f"{found['unseen_cells']:,}", "taken as unobserved"))
        yield grid(((label, value, styled(note, "dim")) for label, value, note in rows), "lrl")
        if "target" in found:
            yield from show_classification(f"Predicting {found['target']}", found)

    return Result(found, show)


def show_classification(heading: str, found: dict[str, Any]) -> Iterator[Any]:
    if found["accuracy"] is None:
        yield f"No row gives {found['target']}, so there is no accuracy."
        return
    figures = f"accuracy {found['accuracy']:.2%}, log-loss {found['log_loss']:.4f}"
    yield styled(f"{heading}: {figures}") + styled(f" ({found['classified_rows']:,} rows)", "dim")
    states = found["states"]
    if len(states) <= _MOST_CLASSES_SHOWN:
        rows = (
            [
                state,
                *(
                    styled(f"{round(n, 1):,}", "bold" if i == j else "" if n else "dim")
                    for j, n in enumerate(row)
                ),
            ]
            for i, (state, row) in enumerate(zip(states, found["confusion"], strict=True))
        )
        yield grid(rows, "l" + "r" * len(states), ["true \\ predicted", *states])
