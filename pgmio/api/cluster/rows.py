"""A table's codes, held by the workers, and the copy or sample of them that a search needs."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from pgmio.api.cluster.connection import Cluster, Future
from pgmio.api.cluster.reading import Partitioned, Reading
from pgmio.core import events
from pgmio.core.errors import TooLargeError
from pgmio.core.text import byte_size, quote, shortest
from pgmio.data.dataset import Dataset
from pgmio.data.options import ColumnOptions
from pgmio.data.partitions import Partitions, Whole
from pgmio.data.preparing.gathering import rows_that_fit
from pgmio.data.preparing.grouped import GroupedPreparation, GroupedRows, Summary, coded, grouped
from pgmio.data.preparing.prepare import Prepared
from pgmio.data.source import TableSource
from pgmio.model import Variable

_BYTES_A_GROUP = 100  # its text, its counts, and room to work on them
_LEAST_SAMPLE = 100


class HeldPartitions:
    """See `Partitions`."""

    def __init__(self, cluster: Cluster, futures: list[Future]) -> None:
        self.cluster, self.futures = cluster, futures

    def each(self, work: Callable[..., Any], *args: Any) -> Iterator[Any]:
        return self.cluster.answers([self.cluster.ask(work, part, *args) for part in self.futures])

    def sum(self, work: Callable[..., Sequence[Any]], *args: Any) -> Sequence[Any]:
        answers = self.each(work, *args)
        total = next(answers)
        for answer in answers:
            total = [a + b for a, b in zip(total, answer, strict=True)]
        return list(total)

    def derived(self, work: Callable[..., Any], *args: Any) -> Partitions:
        made = [self.cluster.hold(work, part, *args) for part in self.futures]
        return HeldPartitions(self.cluster, made)

    def kept(self, value: Any) -> Any:
        return self.cluster.keep(value)

    def threads(self, here: int) -> int:
        return 1  # a worker runs a task on each of its own threads


def prepare_on(
    cluster: Cluster,
    source: TableSource,
    columns: ColumnOptions,
    *,
    target: str | None = None,
    known: Sequence[Variable] = (),
    only: Collection[str] | None = None,
    max_memory: int,
) -> Prepared:
    """Like `prepare`, but the dataset has no rows here. It stands for those on the workers."""
    with events.about(source.place):
        job = GroupedPreparation(source, columns, target, known, only)
    parts, summaries = _grouped_parts(cluster, source, job, max_memory)

    def ask(work: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> Iterator[Any]:
        pairs = zip(parts, arguments, strict=True)
        return cluster.answers([cluster.ask(_on_rows, part, work, *own) for part, own in pairs])

    with events.about(source.place):
        prepared, recipes = job.settle(summaries, ask)
    variables = cluster.keep(prepared.dataset.variables)
    pairs = zip(parts, recipes, strict=True)
    futures = [cluster.hold(_on_rows, part, coded, variables, recipe) for part, recipe in pairs]
    parts.clear()
    rows, totals, complete = zip(*HeldPartitions(cluster, futures).each(_facts), strict=True)
    held = HeldPartitions(cluster, [part for part, n in zip(futures, rows, strict=True) if n])
    whole = Whole(held, sum(rows), sum(totals), all(complete))
    cases = {"cases": shortest(whole.total)} if "cases" in prepared.summary else {}
    data = prepared.dataset.standing_for(whole)
    return replace(prepared, dataset=data, summary=prepared.summary | cases)


def _grouped_parts(
    cluster: Cluster, source: TableSource, job: GroupedPreparation, memory: int
) -> tuple[list[Future], list[Summary]]:
    table = Partitioned(cluster, source)
    made: list[Future] = []

    def asked() -> Iterator[Future]:
        for part in table.submit(cluster.hold, grouped, job.wanted, job.weights_at, job.target):
            made.append(part)
            yield cluster.ask(_summary, part)

    parts, summaries, groups = [], [], np.zeros(len(job.names), np.int64)
    answers = cluster.answers(asked(), 4 * cluster.threads)
    for i, summary in enumerate(table.results(answers, "Reading the table")):
        if summary.rows:
            parts.append(made[i])
            summaries.append(summary)
            groups[list(summary.columns)] += [
                len(own.rows) for own in summary.columns.values()
            ] or 0
        if groups.sum() * _BYTES_A_GROUP > memory:
            raise TooLargeError(
                f"choosing states and bins from all the different values needs more than "
                f"{byte_size(memory)}, most of it for {quote(job.names[groups.argmax()])}; round "
                "such columns, --drop them, or raise --max-memory",
                source.place,
            )
    if not parts:
        raise table.no_rows()
    return parts, summaries


def _summary(read: tuple[GroupedRows, Reading]) -> tuple[Summary, Reading]:
    return read[0].summary, read[1]


def _on_rows(read: tuple[GroupedRows, Reading], work: Callable[..., Any], *args: Any) -> Any:
    return work(read[0], *args)


def _facts(data: Dataset) -> tuple[int, float, bool]:
    return len(data), data.total, data.complete


def with_rows_here(data: Dataset, memory: int, seed: int) -> Dataset:
    """`data` with all the rows that it stands for, or with a sample if those would not fit."""
    whole, held = data.whole, held_by(data)
    room, cluster = rows_that_fit(len(data.variables), memory), held.cluster
    if room < min(_LEAST_SAMPLE, whole.rows):
        raise TooLargeError(f"{byte_size(memory)} is too little even for a sample", "--max-memory")
    share = 1.0 if whole.rows <= room else 0.9 * room / whole.rows
    firsts = accumulate(held.each(len), initial=0)
    asked = (
        cluster.ask(_sampled, part, first, share, seed)
        for part, first in zip(held.futures, firsts, strict=False)
    )
    codes, weights = [], []
    for own, own_weights in cluster.answers(asked, 2 * cluster.threads):
        codes.append(own)
        weights.append(own_weights)
        events.progress("Fetching rows for the search", len(codes) / len(held.futures))
    joined = np.concatenate(codes, axis=1, dtype=data.codes.dtype)
    return Dataset(data.variables, joined, np.concatenate(weights, dtype=float)).standing_for(whole)


def _sampled(data: Dataset, first: int, share: float, seed: int) -> tuple[Any, Any]:
    """In the narrowest types. Whether a row is drawn depends on its place in the whole table."""
    if share < 1:
        draws = np.random.Generator(np.random.PCG64(seed).advance(first)).random(len(data))
        data = data.take(np.flatnonzero(draws < share))
    codes = data.codes.astype(np.int8) if data.cardinalities.max() <= 128 else data.codes
    return codes, data.weights.astype(np.int8) if (data.weights == 1).all() else data.weights


def digest_of_partitions(data: Dataset) -> str:
    """Unlike `Dataset.digest`, this depends on where the table is divided."""
    return hashlib.sha256("".join(held_by(data).each(Dataset.digest)).encode()).hexdigest()


def held_by(data: Dataset) -> HeldPartitions:
    parts = data.whole.parts
    assert isinstance(parts, HeldPartitions)
    return parts
