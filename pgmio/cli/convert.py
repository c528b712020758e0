"""`pgmio convert`"""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

import pgmio
from pgmio.cli.command import Result
from pgmio.cli.terminal import grid, styled
from pgmio.converters import registry
from pgmio.core.errors import Notice
from pgmio.core.text import plural

_SHOWN_OF_A_KIND = 10
_READ = ", ".join(registry.names(writing=False))
_WRITTEN = ", ".join(registry.names(writing=True))


def convert(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="IN", help="A model in any format, or -.")],
    out: Annotated[
        str, typer.Argument(metavar="OUT", help="Its suffix names the format; .gz packs it. Or -.")
    ],
    kind: Annotated[
        str | None,
        typer.Option(metavar="bn|pdg", help="Change the language, and keep the distribution."),
    ] = None,
    from_format: Annotated[
        str | None,
        typer.Option("--from", metavar="FORMAT", help=f"One of {_READ}. Default: by content."),
    ] = None,
    to_format: Annotated[
        str | None,
        typer.Option("--to", metavar="FORMAT", help=f"One of {_WRITTEN}. Default: by suffix."),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="VAR", help="For ONNX: a variable whose posterior is an output."),
    ] = None,
) -> Result:
    """Write a model in another format, and list whatever that changes.

    The output is read back and compared first. With --strict, any loss stops it being written.

    Example: pgmio convert samples/chest-clinic.json chest-clinic.xdsl
    """
    from pgmio.api.models import output_format

    format = output_format(out, to_format)
    losses = pgmio.convert(
        source,
        out,
        kind=kind,
        from_format=from_format,
        to_format=to_format,
        strict=context.params["strict"],
        targets=target or (),
    )

    def show() -> Iterator[Any]:
        if losses:
            verdict = f", with {plural(len(losses), 'change')}:"
        else:
            verdict = ". It reads back the same." if format.reads else "."
        if losses or out != "-":
            yield styled(f"Wrote {'standard output' if out == '-' else out}") + (
                f" as {format.title}{verdict}"
            )
        if losses:
            yield grid(_rows(losses), "ll")
        if format.remark and to_format is None:
            yield format.remark

    return Result({"format": format.name, "losses": losses}, show)


def _rows(losses: list[Notice]) -> Iterator[list[Any]]:
    for code in dict.fromkeys(loss.code for loss in losses):
        texts = [str(loss) for loss in losses if loss.code == code]
        for i, text in enumerate(texts[:_SHOWN_OF_A_KIND]):
            yield [styled("" if i else code, "yellow"), text]
        if len(texts) > _SHOWN_OF_A_KIND:
            yield [
                "",
                styled(f"and {len(texts) - _SHOWN_OF_A_KIND:,} more (--json lists all)", "dim"),
            ]
