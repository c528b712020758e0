"""Work whose cost must stay in proportion: large counts, many states, and filling empty cells."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from harness import duration, parser, print_header, print_row, ratio, run_pgmio, timed

import pgmio

CASES = Path(__file__).parents[1] / "tests/cases/tables"


def large_counts(_):
    table = CASES / "large-counts.csv"
    yield (
        "large counts; none",
        *(lambda w=w: pgmio.learn(table, **w) for w in ({"weights": "n"}, {"drop": "n"})),
    )


def with_states(states, rows=2000, columns=15):
    """Each column copies an earlier one in most rows."""
    rng = np.random.default_rng(0)
    codes = rng.integers(states, size=(columns, rows))
    for v in range(1, columns):
        codes[v] = np.where(rng.random(rows) < 0.7, codes[rng.integers(v)], codes[v])
    return {f"v{v}": [f"s{code}" for code in column] for v, column in enumerate(codes)}


def many_states(_):
    tables = with_states(40), with_states(4)
    yield "`auto`, 40 states; 4", *(lambda t=t: pgmio.learn(t, kind="auto") for t in tables)


def filling(folder):
    model = folder / "models/bnlearn/andes.bif.gz"
    rows, rng = pgmio.Engine(pgmio.load(model)).sample(200).to_pandas(), np.random.default_rng(0)
    rows = rows.mask(rng.random(rows.shape) < 0.1)
    with tempfile.TemporaryDirectory() as scratch:
        half, whole, out = (Path(scratch, f"{name}.csv") for name in ("half", "whole", "out"))
        rows.iloc[:, ::2].to_csv(half, index=False)
        rows.to_csv(whole, index=False)
        yield (
            "`predict --fill` on andes, half the columns; all",
            *(
                lambda t=t: run_pgmio("predict", model, t, "--fill", "-o", out)
                for t in (half, whole)
            ),
        )


def main():
    cases = {case.__name__: case for case in (large_counts, many_states, filling)}
    options = parser(__doc__, list(cases)).parse_args()
    warnings.simplefilter("ignore", pgmio.PgmioWarning)
    print_header("hard case; easy one", "hard", "easy", "ratio")
    for name in options.only:
        for title, *works in cases[name](options.folder):
            hard, easy = (min(timed(work)[0] for _ in range(2)) for work in works)
            print_row(title, duration(hard), duration(easy), ratio(hard / easy))


if __name__ == "__main__":
    main()
