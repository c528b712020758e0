"""Runs a model over a table, a chunk at a time, so that memory stays flat."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from pgmio.api.cluster import cluster_for
from pgmio.api.keywords import as_options
from pgmio.api.tables import open_table
from pgmio.core import events
from pgmio.core.arrays import Floats
from pgmio.core.text import plural
from pgmio.data.dataset import Dataset
from pgmio.data.encoding.encoder import Encoder
from pgmio.data.encoding.matching import Findings
from pgmio.data.options import ReadOptions
from pgmio.data.source import TableSource
from pgmio.engines.inference import solver_for
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.scoring import Tally
from pgmio.engines.inference.solver import Solver
from pgmio.model import Model

if TYPE_CHECKING:
    from pgmio.api.cluster.connection import Cluster

R = TypeVar("R")
Work = Callable[[Any, pa.RecordBatch, Dataset], R]

_DOING = "Working through the rows"


class Pass(NamedTuple):
    """One pass over a table, here or on a cluster. `encoder` learns what matched nothing."""

    source: TableSource
    encoder: Encoder
    threads: int
    cluster: "Cluster | None"

    def map(self, work: Work[R], shared: Any) -> Iterator[R]:
        """`work(shared, chunk, its codes)` for each chunk, in the table's order."""
        if self.cluster is not None:
            yield from self._on_workers(self.cluster, work, shared)
            return
        for chunk in self.source:
            with events.about(self.source.place):
                coded = self.encoder.encode(chunk, self.threads)
            yield work(shared, chunk, coded)
            events.progress(_DOING, self.source.fraction)

    def reported(self, work: Work[R], shared: Any) -> Iterator[R]:
        """The same, and then a warning of whatever matched nothing."""
        yield from self.map(work, shared)
        with events.about(self.source.place):
            self.encoder.finish()

    def _on_workers(self, cluster: "Cluster", work: Work[R], shared: Any) -> Iterator[R]:
        from pgmio.api.cluster.reading import Partitioned

        with events.about(self.source.place):
            self.encoder.match(self.source.names)
        table, chunks = Partitioned(cluster, self.source), 0
        kept = cluster.keep(self.encoder.fresh()), work, cluster.keep(shared)
        answers = cluster.answers(table.submit(cluster.ask, _partition, *kept), 2 * cluster.threads)
        for results, findings in table.results(answers, _DOING):
            self.encoder.absorb(findings)
            chunks += len(results)
            yield from results
        if not chunks:
            raise table.no_rows()


def _partition(
    source: TableSource, like: Encoder, work: Work[R], shared: Any
) -> tuple[list[R], dict[int, Findings]]:
    own = Pass(source, like.fresh(), 1, None)
    return list(own.map(work, shared)), own.encoder.findings()


class Batches:
    def __init__(self, model: Model, solver: Solver | None, resources: Resources) -> None:
        self.model, self.resources = model, resources
        self.solver = solver_for(model, resources) if solver is None else solver

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker plans for itself, and runs a task on each of its threads."""
        return Batches, (self.model, None, self.resources._replace(threads=1))

    @contextmanager
    def open(
        self,
        table: Any,
        reading: Mapping[str, Any],
        scheduler: Any,
        ignore: Sequence[str] = (),
        aligned: bool = True,
    ) -> Iterator[Pass]:
        (options,) = as_options(reading, ReadOptions)
        threads = self.resources.threads
        source = open_table(table, options, threads, aligned=aligned)
        encoder = Encoder(self.model.variables.values(), options, ignore)
        with cluster_for(scheduler, table, threads) as cluster:
            yield Pass(source, encoder, threads, cluster)

    def position(self, name: str) -> int:
        return list(self.model.variables).index(self.model.variables[name].name)

    def log_prob(self, table: Any, reading: Mapping[str, Any], scheduler: Any) -> Floats:
        with self.open(table, reading, scheduler) as rows:
            return np.concatenate(list(rows.reported(_log_prob, self)))

    def predict(
        self, table: Any, target: str, reading: Mapping[str, Any], scheduler: Any
    ) -> Floats:
        position = self.position(target)
        with self.open(table, reading, scheduler, ignore=[target]) as rows:
            parts = list(rows.reported(_posteriors, (self, position)))
        posteriors = parts[0] if len(parts) == 1 else np.concatenate(parts)
        impossible = np.flatnonzero(posteriors @ np.ones(posteriors.shape[1]) == 0)
        if len(impossible):
            outcome = "their posteriors are all 0"
            warn_of_impossible(rows.source, len(impossible), impossible[0], outcome)
        return posteriors

    def score(self, table: Any, reading: Mapping[str, Any], scheduler: Any) -> dict[str, Any]:
        with self.open(table, reading, scheduler, aligned=False) as rows:
            tallies = rows.reported(_tally, self)
            total = next(tallies)
            for tally in tallies:
                total.add(tally)
        return {**total.summary(), "unseen_cells": rows.encoder.unseen_cells}


def _log_prob(batches: Batches, _: pa.RecordBatch, coded: Dataset) -> Floats:
    return batches.solver.log_prob(coded.codes)


def _posteriors(shared: tuple[Batches, int], _: pa.RecordBatch, coded: Dataset) -> Floats:
    batches, position = shared
    return batches.solver.predict(coded.codes, position)


def _tally(batches: Batches, _: pa.RecordBatch, coded: Dataset) -> Tally:
    target = batches.model.target
    tally = Tally(None if target is None else batches.model.variables[target])
    tally.add_rows(batches.solver.log_prob(coded.codes), coded.weights)
    if target is not None:
        position = batches.position(target)
        posteriors = batches.solver.predict(coded.codes, position)
        tally.add_predictions(posteriors, coded.codes[position], coded.weights)
    return tally


def warn_of_impossible(source: TableSource, count: int, first: int, outcome: str) -> None:
    message = f"the model gives {plural(count, 'row')} probability 0, first row {first + 1:,}"
    events.warn("impossible-rows", source.place, f"{message}; {outcome}")
