"""The machine's threads and memory, and how much of them a job may use."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TypeVar

from pgmio.core.errors import OptionError
from pgmio.core.options import whole_number
from pgmio.core.text import quote

T = TypeVar("T")
R = TypeVar("R")

_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d\d?)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_ASSUMED_MEMORY = 8 * 10**9


def thread_count(threads: int | None) -> int:
    """The threads to use: those asked for, or one for each core that this process may run on."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    return whole_number(1)(threads, "--threads")


class _Cancelled(BaseException):
    """Ends a thread's work once nobody waits for it."""


_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())


def check_interrupt() -> None:
    """Long work calls this now and then. In the main thread, that lets signal handlers run. In a
    thread of `in_parallel`, it ends the work if an error or an interrupt has ended the caller's.
    """
    if any(event.is_set() for event in _abandoned.get()):
        raise _Cancelled


def in_parallel(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`work` on each item, in the items' order, so that sums never depend on the thread count."""
    tasks = list(items)
    if threads == 1 or len(tasks) < 2:
        yield from map(work, tasks)
        return
    from concurrent.futures import ThreadPoolExecutor

    events = *_abandoned.get(), threading.Event()
    pool = ThreadPoolExecutor(min(threads, len(tasks)), initializer=lambda: _abandoned.set(events))
    try:
        yield from pool.map(work, tasks)
    finally:
        events[-1].set()
        pool.shutdown(cancel_futures=True)


def memory_budget(max_memory: float | str | None) -> int:
    """Bytes that one job may allocate: a number, a text such as "2GB", or half the machine's."""
    if max_memory is None:
        return _machine_memory() // 2
    match = _SIZE.fullmatch(str(max_memory).replace("e+", "e"))
    if match is None or float(match[1]) == 0:
        message = f"must be a size such as 500MB or 2GB, not {quote(max_memory)}"
        raise OptionError(message, "--max-memory")
    power = " kmgt".index((match[2] or " ").lower())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


@cache
def _machine_memory() -> int:
    """The least of the physical memory, a container's limit and `ulimit -v`."""
    sizes = []
    with suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(ValueError, OSError):
            sizes.append(int(Path("/sys/fs/cgroup", name).read_text()))
    with suppress(ImportError):
        import resource

        sizes.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min((size for size in sizes if size > 0), default=_ASSUMED_MEMORY)
