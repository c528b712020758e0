"""The list of commands, and what every run ends with: an exit status, and never a traceback."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from pgmio.cli.command import PIPE_CLOSED, as_typer_command, report_failure
from pgmio.cli.pairs import join_pairs
from pgmio.core import VERSION
from pgmio.core.errors import FileError, OptionError

# Each is a module of this package with a function of the same name.
COMMANDS = (
    "learn",
    "infer",
    "explain",
    "predict",
    "score",
    "sample",
    "compare",
    "convert",
    "diff",
    "validate",
    "info",
)

_INTERRUPTED = 130


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pgmio {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn, query and convert discrete probabilistic models."""


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        app.command(name)(as_typer_command(getattr(import_module(f"pgmio.cli.{name}"), name)))
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    arguments = list(join_pairs(arguments)) or ["--help"]
    # Importing only the command that is asked for keeps a single question quick.
    named = [name for name in COMMANDS if name == arguments[0]]
    try:
        app = build_app(named or COMMANDS)
        return int(app(arguments, prog_name="pgmio", standalone_mode=False) or 0)
    except typer.Abort:
        return _INTERRUPTED
    except typer.TyperException as error:
        cause = getattr(error, "format_message", error.__str__)()
        advice = f"See `{' '.join(['pgmio', *named, '--help'])}`."
        return report_failure(OptionError(f"{cause} {advice}", code="usage"), "--json" in arguments)


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        # A name that the terminal cannot show must not end the run.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # Unwind on SIGTERM as on Ctrl-C, so that no half-written file stays behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # pgmio runs its own threads, and starting a pool for BLAS costs a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except OSError as error:
        # Python flushes standard output once more as it exits, and would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = PIPE_CLOSED
        if not isinstance(error, BrokenPipeError):
            status = report_failure(
                FileError(f"cannot be written: {error.strerror}", "standard output")
            )
    sys.exit(status)
