"""Drawing for people: tables, bars and progress. A user's text is never taken for markup."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pgmio.core import events

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress
    from rich.table import Table
    from rich.text import Text

BAR_WIDTH = 24
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_EIGHTHS = " ▏▎▍▌▋▊▉"
_QUIET_SECONDS = 0.3
_PIPE_WIDTH = 10_000


def printable(text: str) -> str:
    """`text` without the control characters by which a file could drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _console(to_stderr: bool) -> "Console":
    from rich.console import Console

    stream = sys.stderr if to_stderr else sys.stdout
    width = None if stream.isatty() else _PIPE_WIDTH  # nothing is cut or wrapped in a pipe
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def show(parts: Iterable[Any], to_stderr: bool = False) -> None:
    """Print each part: plain text, or anything that rich can draw."""
    console = _console(to_stderr)
    with console.capture() as captured:
        for part in parts:
            console.print(printable(part) if isinstance(part, str) else part)
    console.file.write(re.sub(r" +$", "", captured.get(), flags=re.MULTILINE))


def styled(text: str, style: str = "bold") -> "Text":
    from rich.text import Text

    return Text(printable(text), style)


def grid(rows: Iterable[Sequence[Any]], align: str, header: Sequence[str] = ()) -> "Table":
    """An indented table without rules. `align` has an "l" or an "r" for each column."""
    from rich.table import Table

    table = Table(box=None, show_header=bool(header), header_style="dim", padding=(0, 0, 0, 2))
    for i, side in enumerate(align):
        title = printable(header[i]) if header else ""
        table.add_column(title, justify="right" if side == "r" else "left", overflow="fold")
    for row in rows:
        table.add_row(*(printable(cell) if isinstance(cell, str) else cell for cell in row))
    return table


def bar(fraction: float, width: int = BAR_WIDTH) -> "Text":
    whole, part = divmod(round(min(max(fraction, 0), 1) * width * 8), 8)
    if (sys.stdout.encoding or "").lower().startswith("utf"):
        return styled(("█" * whole + _EIGHTHS[part]).rstrip(), "cyan")
    return styled("#" * (whole + (part >= 4)), "cyan")


def probability(p: float) -> str:
    """Four decimals, except that only what is impossible shows as 0, and what is certain as 1."""
    if 0 < p < 0.00005:
        return f"{p:.1e}"
    return ">0.9999" if 0.99995 <= p < 1 - 1e-12 else f"{p:.4f}"


class _ProgressLine:
    """One line on standard error, which appears only once the work has proved slow."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.display: Progress | None = None
        self.task = ""

    def __call__(self, task: str, fraction: float | None) -> None:
        if self.display is None:
            if fraction is not None and time.monotonic() - self.started < _QUIET_SECONDS:
                return
            self.display = self._start()
        if task != self.task:
            for old in self.display.task_ids:
                self.display.remove_task(old)
            self.display.add_task(printable(task), total=None if fraction is None else 1)
            self.task = task
        self.display.update(self.display.task_ids[0], completed=fraction)

    def _start(self) -> "Progress":
        from rich import progress

        display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(BAR_WIDTH),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=_console(to_stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        display.start()
        return display


@contextmanager
def showing_progress() -> Iterator[None]:
    line = _ProgressLine()
    try:
        with events.on_progress(line if sys.stderr.isatty() else None):
            yield
    finally:
        if line.display is not None:
            line.display.stop()
