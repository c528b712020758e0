"""`pgmio sample`"""

from typing import Annotated

import typer

import pgmio
from pgmio.cli import query as queries
from pgmio.cli.command import Result
from pgmio.cli.options import ModelPath, Resources, Seed, TableOut, written_to
from pgmio.cli.query import Conditions
from pgmio.core.text import plural


def sample(
    model: ModelPath,
    n: Annotated[int, typer.Option("-n", min=0, metavar="N", help="How many rows to draw.")],
    out: TableOut,
    conditions: Conditions,
    resources: Resources,
    seed: Seed = 0,
) -> Result:
    """Draw independent rows, exactly, however unlikely the evidence.

    Example: pgmio sample samples/chest-clinic.json -n 1000 --evidence xray=yes --out patients.csv
    """
    from pgmio.api.outputs import write_sample

    engine = pgmio.Engine(pgmio.load(model), **vars(resources))
    question = queries.parse(engine.model, None, conditions)
    write_sample(engine, out, n, question.evidence, question.do, seed)
    columns = len(engine.model.variables)
    line = f"Wrote {plural(n, 'row')} of {plural(columns, 'column')} to {written_to(out)}"
    return Result({"rows": n, "columns": columns}, lambda: [line])
