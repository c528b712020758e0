"""How often the arcs of a network appear when it is learned again on resampled rows."""

from collections import Counter
from dataclasses import replace
from typing import Any

from pgmio.core import events
from pgmio.data.dataset import Dataset
from pgmio.engines.learning.bn.equivalence import cpdag
from pgmio.engines.learning.bn.learner import find_graph, with_defaults
from pgmio.engines.learning.bn.search.goal import Parents
from pgmio.engines.learning.splits import resampled
from pgmio.engines.learning.task import Task
from pgmio.model import Model

_BOOTSTRAP_EFFORT = 0.25


def bootstrap(data: Dataset, model: Model, task: Task) -> dict[str, Any]:
    """For each pair that any resample joins: how often, and how often then in this direction.

    The rows cannot tell the direction of an arc that equivalent graphs reverse, so such an arc
    counts half each way, unless the user's rules have had a say in directions.
    """
    options, names = task.options, [variable.name for variable in data.variables]
    ruled = options.require or options.forbid or options.tiers or options.target
    arcs, samples = Counter[tuple[int, int]](), 0  # in halves
    task = replace(with_defaults(task), effort=_BOOTSTRAP_EFFORT)
    for parents in task.spread(_resampled_graph, data, range(options.bootstrap or 0)):
        if parents is not None:
            samples += 1
            events.progress("Bootstrapping the arcs", samples / (options.bootstrap or 1))
            loose = {} if ruled else cpdag(dict(enumerate(parents))).neighbours
            for v, own in enumerate(parents):
                for u in own:
                    arcs.update([(u, v), (v, u) if u in loose.get(v, ()) else (u, v)])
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


def _resampled_graph(data: Dataset, task: Task, sample: int) -> Parents | None:
    if sample and task.clock.is_up():
        return None
    return find_graph(resampled(data, task.generator(sample, 1)), task).parents
