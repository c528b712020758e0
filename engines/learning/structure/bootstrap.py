"""How often the arcs of a network appear when it is learned again on resampled rows."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any, TypedDict

from pgmio.core.options import whole_number
from pgmio.data.dataset import Dataset
from pgmio.engines.learning.base import Task, structure_option
from pgmio.engines.learning.model_selection import bootstrap_sample
from pgmio.engines.learning.network import find_graph, with_defaults
from pgmio.engines.learning.structure.equivalence import cpdag
from pgmio.engines.learning.structure.objective import Parents
from pgmio.model import Model

_BOOTSTRAP_EFFORT = 0.25


class BootstrapOptions(TypedDict, total=False):
    bootstrap: Annotated[
        int | None,
        structure_option("Report how often N resamples have each arc.", "N", whole_number(1)),
    ]


def bootstrap(data: Dataset, model: Model, task: Task) -> dict[str, Any]:
    """For each pair that any resample joins: how often, and how often then in this direction.

    The rows cannot tell the direction of an arc that equivalent graphs reverse, so such an arc
    counts half each way, unless the user's constraints have had a say in directions.
    """
    options, names = task.options, data.names
    ruled = options.require or options.forbid or options.tiers or options.target
    arcs, samples = Counter[tuple[int, int]](), 0  # in halves
    task = replace(with_defaults(task), effort=_BOOTSTRAP_EFFORT)
    graphs = task.map(
        _resampled_graph, range(options.bootstrap), data, doing="Bootstrapping the arcs"
    )
    for parents in filter(None, graphs):
        samples += 1
        undirected = {} if ruled else cpdag(dict(enumerate(parents))).neighbours
        for v, parent_set in enumerate(parents):
            for u in parent_set:
                arcs.update([(u, v), (v, u) if u in undirected.get(v, ()) else (u, v)])
    learned = {(names.index(parent), names.index(child)) for parent, child in model.arcs}
    entries = []
    for a, b in sorted({(min(arc), max(arc)) for arc in [*arcs, *learned]}):
        if (b, a) in learned or ((a, b) not in learned and arcs[b, a] > arcs[a, b]):
            a, b = b, a
        both = arcs[a, b] + arcs[b, a]
        shares = {"strength": both / 2 / samples, "direction": arcs[a, b] / both if both else None}
        entries.append(
            {"parent": names[a], "child": names[b], **shares, "in_model": (a, b) in learned}
        )
    return {"samples": samples, "arcs": sorted(entries, key=lambda entry: -entry["strength"])}


def _resampled_graph(sample: int, task: Task, data: Dataset) -> Parents | None:
    if sample and task.clock.is_up():
        return None
    return find_graph(bootstrap_sample(data, task.generator(sample, 1)), task).parents
