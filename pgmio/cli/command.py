"""What all commands share: `--json`, `--strict`, groups of options, warnings and errors.

A command is a function that returns a `Result`. Its parameters are typer's, except that one
annotated with a dataclass stands for all of that class's fields, so a group is declared once.
"""

import dataclasses
import inspect
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any

import typer

from pgmio.core import events
from pgmio.core.errors import Notice, OptionError, PgmioError, TooLargeError

_BAD_INPUT = 2
PIPE_CLOSED = 141


@dataclasses.dataclass(frozen=True)
class Result:
    """data: the object that `--json` prints.
    show: yields what a person sees instead: plain text, or anything that rich can draw.
    """

    data: dict[str, Any]
    show: Callable[[], Iterable[Any]]
    status: int = 0


@dataclasses.dataclass(frozen=True)
class _Output:
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object, and nothing else.")
    ] = False
    strict: Annotated[
        bool, typer.Option("--strict", help="Make any warning an error, and write nothing.")
    ] = False


def as_typer_command(command: Callable[..., Result]) -> Callable[..., int]:
    """`command` with its groups spread into options, and its result or failure printed.

    A parameter named `out` is the file that it writes. If that is `-`, people read standard error.
    """
    parameters = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in parameters.items() if _is_group(p.annotation)}
    flat = [p for name, p in parameters.items() if name not in groups]
    for group in (*groups.values(), _Output):
        for field in dataclasses.fields(group):
            kind = inspect.Parameter.KEYWORD_ONLY
            flat.append(
                inspect.Parameter(field.name, kind, default=field.default, annotation=field.type)
            )

    def wrapper(**values: Any) -> int:
        def gather(group: Any) -> Any:
            return group(
                **{field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            )

        def call() -> Result:
            made = {name: gather(group) for name, group in groups.items()}
            return command(**values, **made)

        try:
            return _run(call, gather(_Output), piped=values.get("out") == "-")
        except BrokenPipeError:  # typer would turn this into the status that means "no"
            return PIPE_CLOSED

    wrapper.__doc__ = command.__doc__
    wrapper.__annotations__ = {p.name: p.annotation for p in flat}
    vars(wrapper)["__signature__"] = inspect.Signature(flat)
    return wrapper


def _is_group(annotation: object) -> bool:
    return isinstance(annotation, type) and dataclasses.is_dataclass(annotation)


def _run(call: Callable[[], Result], output: _Output, piped: bool) -> int:
    from pgmio.cli import terminal

    with events.collecting() as notices:
        try:
            if piped and output.as_json:
                raise OptionError("--json and the output `-` cannot share standard output")
            with events.strictly(output.strict), terminal.showing_progress():
                result = call()
        except PgmioError as error:
            return report_failure(error, output.as_json, notices)
        except MemoryError:
            return report_failure(
                TooLargeError("the machine ran out of memory"), output.as_json, notices
            )
        except (BrokenPipeError, typer.TyperException):
            raise
        except Exception as error:
            if os.environ.get("PGMIO_DEBUG"):
                raise
            message = f"a fault in pgmio ({error!r}); PGMIO_DEBUG=1 shows where"
            return report_failure(PgmioError(message, code="internal"), output.as_json, notices)
    if output.as_json:
        _print_json(result.data, notices)
    else:
        _print_warnings(notices)
        terminal.show(result.show(), to_stderr=piped)
    return result.status


def report_failure(error: PgmioError, as_json: bool = False, notices: Sequence[Notice] = ()) -> int:
    if as_json:
        lists = {key: getattr(error, key) for key in ("faults", "losses") if hasattr(error, key)}
        _print_json({"error": error.notice, **lists}, notices)
    else:
        _print_warnings(notices)
    _print_message("error", error)
    return _BAD_INPUT


def _print_warnings(notices: Sequence[Notice]) -> None:
    for notice in dict.fromkeys(notices):
        _print_message("warning", notice)


def _print_message(kind: str, message: object) -> None:
    from pgmio.cli.terminal import printable

    label = f"{kind}:"
    if sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        label = typer.style(label, fg="red" if kind == "error" else "yellow", bold=True)
    print(label, printable(str(message)), file=sys.stderr)


def _print_json(data: dict[str, Any], notices: Sequence[Notice]) -> None:
    print(json.dumps(_strict({**data, "warnings": list(dict.fromkeys(notices))}), allow_nan=False))


def _strict(value: Any) -> Any:
    """`value` as strict JSON, in which the log of 0 is null."""
    if isinstance(value, Notice):
        return value.to_dict()
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
