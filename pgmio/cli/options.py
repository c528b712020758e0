"""The arguments and options that several commands share. One name has one meaning everywhere."""

from dataclasses import dataclass
from typing import Annotated

import typer

ModelPath = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model in any format that pgmio reads, or -.")
]
DataPath = Annotated[
    str, typer.Argument(metavar="DATA", help="A table: a file, a folder or glob of files, or -.")
]
TableOut = Annotated[
    str, typer.Option("--out", "-o", metavar="FILE", help="A .csv, .tsv or .parquet file, or -.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS|local", help="Run on this Dask scheduler's workers, or start some here."
    ),
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The seed of every random choice.")]


@dataclass(frozen=True)
class Resources:
    threads: Annotated[
        int | None, typer.Option(metavar="N", help="Threads to use. Default: one for each core.")
    ] = None
    max_memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="Refuse work that needs more, as in 2GB. Default: half of all."
        ),
    ] = None


def written_to(out: str) -> str:
    return "standard output" if out == "-" else out
