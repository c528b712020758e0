"""What every learner takes and returns."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from pgmio.core.errors import OptionError
from pgmio.core.machine import check_interrupt, in_parallel
from pgmio.core.text import amount
from pgmio.data.dataset import Dataset
from pgmio.engines.inference.resources import Resources
from pgmio.engines.learning.options import LearnOptions
from pgmio.model import BayesNet, Model

T = TypeVar("T")
R = TypeVar("R")
S = TypeVar("S")


class Clock:
    """A time limit. A learner asks between steps, and returns its best so far once it is up."""

    def __init__(self, seconds: float | None = None, within: "Clock | None" = None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds
        self._within = within
        self._reached: threading.Event = threading.Event() if within is None else within._reached

    def is_up(self) -> bool:
        check_interrupt()
        if time.monotonic() >= self._end:
            self._reached.set()
            return True
        return self._within is not None and self._within.is_up()

    def share(self, fraction: float) -> "Clock":
        """A clock for this fraction of the time that is left."""
        return Clock(max(self._end - time.monotonic(), 0) * fraction, self)

    @property
    def seconds_left(self) -> float:
        own = self._end - time.monotonic()
        return own if self._within is None else min(own, self._within.seconds_left)

    def note_reached(self) -> None:
        """Record that the limit has cut work short in another process."""
        self._reached.set()

    def stop(self) -> None:
        self._end = -math.inf

    @property
    def was_reached(self) -> bool:
        """Whether the limit has cut any work short."""
        return self._reached.is_set()


class Workers(Protocol):
    """Other processes, which take the jobs of `Task.spread`."""

    def spread(
        self, work: Callable[[S, "Task", T], R], shared: S, task: "Task", items: list[T]
    ) -> Iterator[R]: ...


@dataclass(frozen=True)
class Task:
    """Everything but the rows.

    structure: a given graph, as each variable's parents.
    previous: the model to update. valid: held-out rows that the user gave.
    effort: the share of a full search that this task is worth.
    """

    options: LearnOptions
    resources: Resources
    clock: Clock = field(default_factory=Clock)
    structure: Mapping[str, tuple[str, ...]] | None = None
    previous: BayesNet | None = None
    valid: Dataset | None = None
    effort: float = 1.0
    workers: Workers | None = None

    def with_options(self, **changes: Any) -> "Task":
        return replace(self, options=replace(self.options, **changes))

    def generator(self, *purpose: int) -> np.random.Generator:
        """Random numbers that depend on the seed and on what they are for, and on nothing else."""
        return np.random.default_rng([self.options.seed, *purpose])

    def spread(
        self, work: Callable[[S, "Task", T], R], shared: S, items: Iterable[T]
    ) -> Iterator[R]:
        """`work(shared, task, item)` for independent items, with the results in their order.

        The jobs share out the threads. An error or an interrupt ends those that are running.
        With `workers`, `work` must be a top-level function, and the rest must bear pickling.
        """
        jobs = list(items)
        if self.workers is not None and len(jobs) > 1:
            return self.workers.spread(work, shared, self, jobs)
        threads = max(self.resources.threads // max(len(jobs), 1), 1)
        task = replace(self, resources=self.resources._replace(threads=threads))
        return in_parallel(partial(work, shared, task), jobs, self.resources.threads)

    def require_size(self, least: float, what: str = "the smallest possible model") -> None:
        if least > self.options.budget:
            raise OptionError(
                f"{amount(self.options.max_size)} is too small: {what} has the effective size "
                f"{amount(least)}; allow at least that, or 0 for no limit",
                "--max-size",
                "over-budget",
            )


class Fit(NamedTuple):
    """A model, and what its learner found. The report is plain JSON."""

    model: Model
    report: dict[str, Any]
