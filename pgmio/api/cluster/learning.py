"""What a learner gets when there is a cluster: which rows come here, and who runs its jobs."""

from dataclasses import replace
from typing import NamedTuple

from pgmio.api.cluster.connection import Cluster
from pgmio.api.cluster.jobs import ClusterWorkers
from pgmio.api.cluster.rows import digest_of_partitions, held_by, with_rows_here
from pgmio.core import events
from pgmio.core.text import byte_size
from pgmio.data.dataset import Dataset
from pgmio.engines.learning.bn.learner import with_defaults
from pgmio.engines.learning.task import Task


class Placed(NamedTuple):
    """report: what the model must record. facts: where the work was done, which it must not."""

    data: Dataset
    task: Task
    digest: str
    report: dict[str, int]
    facts: dict[str, int]


def placed(cluster: Cluster, data: Dataset, kind: str, task: Task) -> Placed:
    task, whole = replace(task, workers=ClusterWorkers(cluster)), data.whole
    partitions = 0 if data.elsewhere is None else len(held_by(data).futures)
    if partitions and _needs_rows(kind, task):
        data = with_rows_here(data, task.resources.memory, task.options.seed)
    report = {}
    if 0 < len(data) < whole.rows:
        report["sample_rows"] = len(data)
        _warn_of_sample(data, kind, task)
    digest = data.digest() if len(data) == whole.rows else digest_of_partitions(data)
    facts = {"workers": cluster.workers, "partitions": partitions, "rows_here": len(data)}
    return Placed(data, task, digest, report, facts)


def _is_discriminative(kind: str, task: Task) -> bool:
    return kind == "bn" and with_defaults(task).options.estimate != "fe"


def _needs_rows(kind: str, task: Task) -> bool:
    """Fitting a given network's tables needs only sums over the partitions."""
    if task.previous is not None:
        return False
    return kind != "bn" or task.structure is None or _is_discriminative(kind, task)


def _warn_of_sample(data: Dataset, kind: str, task: Task) -> None:
    # DFE and ELR go through the rows in one order, and `auto` adds its held-out rows to them.
    fitted_here = _is_discriminative(kind, task) or (kind == "auto" and task.valid is not None)
    events.warn(
        "sampled",
        "--max-memory",
        f"the codes of {data.whole.rows:,} rows do not fit in {byte_size(task.resources.memory)}, "
        f"so the search ran on a sample of {len(data):,}; the parameters are fitted to "
        + ("that sample too" if fitted_here else "all the rows"),
    )
