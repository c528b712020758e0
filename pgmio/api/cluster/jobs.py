"""The independent jobs of `Task.spread`, as tasks on a cluster."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import distributed

from pgmio.api.cluster.calls import ClusterError
from pgmio.api.cluster.connection import Cluster, Future
from pgmio.engines.learning.task import Clock, Task

_running: dict[Clock, str] = {}  # on a worker: each job's clock, and the batch that it is of


class ClusterWorkers:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._sent: dict[int, tuple[Any, Future]] = {}
        # The machines' clocks may differ, so deadlines are in the scheduler's time.
        with cluster.plain_errors():
            self._lag = cluster.client.run_on_scheduler(time.time) - time.time()

    def spread(
        self, work: Callable[[Any, Task, Any], Any], shared: Any, task: Task, items: list[Any]
    ) -> Iterator[Any]:
        cluster, batch = self._cluster, uuid.uuid4().hex
        deadline = time.time() + self._lag + task.clock.seconds_left
        there = {**vars(task), "resources": task.resources._replace(threads=1)}
        del there["clock"], there["workers"]
        in_parts = type(shared) is tuple
        kept = [cluster.keep(there), *self._kept(shared if in_parts else (shared,))]
        asked = [cluster.ask(_job, work, item, batch, deadline, in_parts, *kept) for item in items]
        try:
            for result, cut_short in cluster.answers(asked):
                if cut_short:
                    task.clock.note_reached()
                yield result
        except BaseException:
            with suppress(ClusterError), cluster.plain_errors():
                cluster.client.cancel(asked)
                cluster.client.run(_stop, batch, on_error="ignore")
            raise

    def _kept(self, values: tuple[Any, ...]) -> list[Future]:
        """What the last batch shared too, such as the rows, is not sent again."""
        self._sent = {
            id(value): self._sent.get(id(value)) or (value, self._cluster.keep(value))
            for value in values
        }
        return [self._sent[id(value)][1] for value in values]


def _job(
    work: Callable[[Any, Task, Any], Any],
    item: Any,
    batch: str,
    deadline: float,
    in_parts: bool,
    fields: dict[str, Any],
    *shared: Any,
) -> tuple[Any, bool]:
    clock = Clock(deadline - time.time() - distributed.get_worker().scheduler_delay)
    _running[clock] = batch
    try:
        task = Task(**fields, clock=clock)
        return work(shared if in_parts else shared[0], task, item), clock.was_reached
    finally:
        del _running[clock]


def _stop(batch: str) -> None:
    for clock, own in list(_running.items()):
        if own == batch:
            clock.stop()
