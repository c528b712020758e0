"""Work on a Dask cluster. Only the modules below this one import dask, and only when asked."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from pgmio.core.errors import OptionError
from pgmio.data.reading.frames import is_dask_frame

if TYPE_CHECKING:
    from pgmio.api.cluster.connection import Cluster
    from pgmio.engines.learning.task import Task


@contextmanager
def cluster_for(scheduler: Any, table: Any, threads: int) -> Iterator["Cluster | None"]:
    """The cluster at an address, of a `distributed.Client`, or "local" with `threads` workers.

    With no scheduler there is none, unless the table is a Dask DataFrame and a client is open.
    """
    if scheduler is None and not is_dask_frame(table):
        yield None
    elif find_spec("distributed") is not None:
        from pgmio.api.cluster.connecting import connected

        with connected(scheduler, threads) as cluster:
            yield cluster
    elif scheduler is None:
        yield None
    else:
        message = 'needs the "dask" extra; run `pip install "dask[distributed]"`'
        raise OptionError(message, "--scheduler", "missing-library")


@contextmanager
def spreading(task: "Task", scheduler: Any, table: Any) -> Iterator["Task"]:
    """The task, with its independent jobs going to the cluster if there is one."""
    with cluster_for(scheduler, table, task.resources.threads) as cluster:
        if cluster is not None:
            from pgmio.api.cluster.jobs import ClusterWorkers

            task = replace(task, workers=ClusterWorkers(cluster))
        yield task
