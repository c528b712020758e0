"""Calls on a cluster's workers, with their answers in order and their failures in plain words.

Nothing is scattered. Every value is the result of a task, so Dask can make again whatever a
worker takes with it when it dies.
"""

import pickle
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any
from weakref import WeakSet

import distributed

from pgmio.api.cluster import calls
from pgmio.api.cluster.calls import ClusterError
from pgmio.core import VERSION, events, limits
from pgmio.core.errors import Notice
from pgmio.core.limits import Limit
from pgmio.core.text import plural

WHERE = "--scheduler"
Future = Any

_PATIENCE_SECONDS = 1.0  # between two looks at whether the cluster is still there


@dataclass
class Traffic:
    """The bytes of the calls and of their answers, without Dask's own envelopes."""

    calls: int = 0
    sent: int = 0
    received: int = 0


class Cluster:
    """`work` is a top-level function. A future among its arguments arrives as its value."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.address = getattr(client.scheduler, "address", "its address")
        self.traffic = Traffic()
        self.workers = self.threads = 0
        self._said: set[Notice] = set()
        self._futures: WeakSet[Future] = WeakSet()

    def close(self) -> None:
        """Free the workers' memory, even if a traceback still refers to our futures."""
        for future in list(self._futures):
            future.release()

    def hold(self, work: Callable[..., Any], *args: Any) -> Future:
        """The result stays on the worker that makes it."""
        return self._submit(calls.hold, work, args)

    def keep(self, value: Any) -> Future:
        return self.hold(calls.itself, value)

    def ask(self, work: Callable[..., Any], *args: Any) -> Future:
        """For `answers`."""
        return self._submit(calls.answer, work, args)

    def answers(self, asked: Iterable[Future], ahead: int | None = None) -> Iterator[Any]:
        """In order. If `asked` is lazy, no more than `ahead` answers are under way or waiting."""
        asked = iter(asked)
        waiting = deque(islice(asked, ahead))
        while waiting:
            content = self.outcome(waiting[0])
            waiting.popleft()
            waiting.extend(islice(asked, 1))
            self.traffic.received += len(content)
            result, notices = pickle.loads(content)
            del content
            self.say(notices)
            yield result

    def say(self, notices: Iterable[Notice]) -> None:
        """Each warning once, however many workers have it."""
        for notice in notices:
            if notice not in self._said:
                self._said.add(notice)
                events.emit(notice)

    def outcome(self, future: Future) -> Any:
        with self.plain_errors():
            while True:
                try:
                    return future.result(_PATIENCE_SECONDS)
                except TimeoutError:
                    if future.status == "error":
                        raise
                    self.wait_for_workers(limits.IDLE_SECONDS)

    def wait_for_workers(self, limit: Limit) -> None:
        end = time.monotonic() + limit.value
        while True:
            if self.client.status != "running":
                raise distributed.comm.CommClosedError
            if threads := self.client.nthreads():
                self.workers, self.threads = len(threads), sum(threads.values())
                return
            if time.monotonic() > end:
                raise ClusterError(
                    f"the scheduler has had no workers for {plural(limit.value, 'second')}; start "
                    f"some with `dask worker {self.address}`, or raise {limit.setting}",
                    WHERE,
                    "no-workers",
                )
            events.progress("Waiting for workers")
            time.sleep(0.1)

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise ClusterError(
                "one task has ended every worker that tried it, most likely for want of memory; "
                "give the workers more, or use smaller files or partitions",
                WHERE,
                "worker-died",
            ) from None
        except (CancelledError, OSError, distributed.client.ClosedClientError) as error:
            cause = f" ({error})" if self.client.status == "running" and str(error) else ""
            message = f"the connection to the scheduler at {self.address} was lost{cause}"
            raise ClusterError(message, WHERE, "unreachable") from None

    def _submit(self, run: Callable[..., Any], work: Any, args: Sequence[Any]) -> Future:
        held: list[Future] = []
        plain = list(args)
        for i, arg in enumerate(args):
            if isinstance(arg, distributed.Future):
                plain[i] = calls.Slot(len(held))
                held.append(arg)
        call = calls.packed((work, plain))
        self.traffic.calls += 1
        self.traffic.sent += len(call)
        key = f"pgmio_{work.__name__.strip('_')}-{uuid.uuid4().hex}"
        with self.plain_errors(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            future = self.client.submit(run, VERSION, call, *held, key=key)
        self._futures.add(future)
        return future
