"""The machine's threads and memory, and how much of them a job may use."""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, TypedDict, TypeVar

from pgmio.core.errors import OptionError
from pgmio.core.events import holding
from pgmio.core.options import Option, whole_number
from pgmio.core.text import option, quote, regex

T = TypeVar("T")
R = TypeVar("R")

_SIZE = regex(r"\s*(\d+\.?\d*(?:e\d\d?)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_ASSUMED_MEMORY = 8 * 10**9


def thread_count(threads: int | None) -> int:
    """The threads to use: those asked for, or one for each core that this process may run on."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    return whole_number(1)(threads, option("threads"))


class ResourceOptions(TypedDict, total=False):
    threads: Annotated[int | None, Option("Threads to use. Default: one for each core.", "N")]
    max_memory: Annotated[
        float | str | None,
        Option("Refuse work that needs more, as in 2GB. Default: half of all.", "SIZE"),
    ]


class _Cancelled(Exception):
    """Ends a thread's work once nobody waits for it."""


# For a thread that works for another: how many it may start, and whether its work is still wanted.
_allowance: ContextVar[int] = ContextVar("allowance", default=1 << 30)
_abandoned: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("abandoned", default=())


@contextmanager
def as_worker(threads: int, is_abandoned: Callable[[], bool]) -> Iterator[None]:
    with holding(_allowance, threads), holding(_abandoned, (*_abandoned.get(), is_abandoned)):
        yield


def check_interrupt() -> None:
    """Long work calls this now and then. In the main thread, that lets signal handlers run. In a
    worker, it ends the work if an error or an interrupt has ended the caller's.
    """
    if any(is_abandoned() for is_abandoned in _abandoned.get()):
        raise _Cancelled


def look_ahead(items: Iterable[T], count: int) -> Iterator[T]:
    """The same items, of which `count` more have always been drawn."""
    waiting: deque[T] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def in_parallel(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`work` on each item, in the items' order, so that sums never depend on the thread count.

    Work that is parallel itself shares the threads that the items leave over.
    """
    threads, rest = min(threads, _allowance.get()), iter(items)
    first = list(islice(rest, threads))
    if len(first) < 2:
        yield from map(work, chain(first, rest))
        return
    from concurrent.futures import ThreadPoolExecutor

    ended, callers, each = threading.Event(), _abandoned.get(), threads // len(first)

    def run(item: T) -> R:
        with holding(_abandoned, callers), as_worker(each, ended.is_set):
            return work(item)

    pool = ThreadPoolExecutor(len(first))
    try:
        ahead = len(items) if isinstance(items, Sized) else threads
        for future in look_ahead((pool.submit(run, item) for item in chain(first, rest)), ahead):
            yield future.result()
    finally:
        ended.set()
        pool.shutdown(cancel_futures=True)


# The limit is the whole process's. As a stack, it is lifted by whichever caller ends last.
_blas_limits: list[Any] = []
_blas_lock = threading.Lock()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """For many small matrix products. The BLAS's own threads do not speed those up, and their
    spinning makes the work several times slower on a busy machine.
    """
    from threadpoolctl import threadpool_limits

    with _blas_lock:
        _blas_limits.append(threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().restore_original_limits()


def memory_budget(max_memory: float | str | None) -> int:
    """Bytes that one job may allocate: a number, a text such as "2GB", or half the machine's."""
    if max_memory is None:
        return _machine_memory() // 2
    match = _SIZE.fullmatch(str(max_memory).replace("e+", "e"))
    if match is None or float(match[1]) == 0:
        message = f"must be a size such as 500MB or 2GB, not {quote(max_memory)}"
        raise OptionError(message, option("max_memory"))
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
