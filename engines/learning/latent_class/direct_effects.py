"""Latent classes in which some items also depend on one another."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from pgmio.core.text import make_unique
from pgmio.data.dataset import Dataset, TrainingSet
from pgmio.data.sequences.panel import Sequences
from pgmio.engines.learning.base import Fit, Task
from pgmio.engines.learning.latent_class.cases import drop_empty_rows
from pgmio.engines.learning.latent_class.estimates import residual_entries
from pgmio.engines.learning.latent_class.responses import Design, Responses
from pgmio.engines.learning.scores import weight_scale
from pgmio.engines.learning.sequences.latent import direct_effects, fit_classes
from pgmio.model import BayesNet, DynamicNetwork
from pgmio.model.base import arguments_of
from pgmio.model.dynamic.copies import copy_of
from pgmio.model.frozen import thaw
from pgmio.model.graph import ancestral_set
from pgmio.model.records import after_renaming


def learn_with_direct_effects(training: TrainingSet, task: Task) -> Fit:
    data = drop_empty_rows(training).sample
    effects = direct_effects(data.names, task)
    model, report = _fit_one_slice(data, effects, task)
    # Items without a common ancestor are still independent within a class.
    responses = Responses(data.codes, data.cardinalities, data.weights, Design.intercept(len(data)))
    p = np.hstack([report["estimates"]["items"][name] for name in data.names]).T.clip(1e-12)
    point = responses.parameters(np.array(report["estimates"]["shares"]).clip(1e-12), p)
    kin = {
        name: ancestral_set({n: effects.get(n, ()) for n in data.names}, [name])
        for name in data.names
    }
    every = residual_entries(responses, point, data.names, weight_scale(data))
    residuals = [entry for entry in every if kin[entry["first"]].isdisjoint(kin[entry["second"]])]
    return Fit(model, report | {"residuals": residuals})


def _fit_one_slice(
    data: Dataset, effects: Mapping[str, Sequence[str]], task: Task
) -> tuple[BayesNet, dict[str, Any]]:
    """Each row is a sequence of one slice, so the transition analysis has all that this needs."""
    # In a template, `q[1]` would be a copy of `q`.
    alias = {n: make_unique(n, data.names) if n.endswith("]") else n for n in data.names}
    rows = Sequences(
        tuple(copy_of(variable, alias[variable.name]) for variable in data.variables),
        data.codes.astype(np.int32),
        np.arange(len(data) + 1),
        data.weights,
        data.design_effect,
        data.units,
    )
    arcs = {alias[child]: [alias[name] for name in parents] for child, parents in effects.items()}
    template, report, _ = fit_classes(rows, arcs, task)
    arguments = arguments_of(cast(DynamicNetwork, template))
    model = BayesNet(
        **{key: arguments[key] for key in ("variables", "tables", "parents", "counts")}
    )
    names = {new: old for old, new in alias.items() if new != old}
    return model.rename(names), thaw(after_renaming({"report": report}, names, {})["report"])
