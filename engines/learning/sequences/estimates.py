"""One fit of a latent transition analysis, and its figures as the report has them."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from pgmio.core import events
from pgmio.core.arrays import Floats, sums_by
from pgmio.core.text import option
from pgmio.engines.inference.sequences.solver import SequenceSolver
from pgmio.engines.learning.base import Task
from pgmio.engines.learning.latent_class.analysis import ZERO, as_json
from pgmio.engines.learning.latent_class.doubts import warn_of_singularity
from pgmio.engines.learning.latent_class.estimates import Z, probability_limit
from pgmio.engines.learning.latent_class.mixture import Expected
from pgmio.engines.learning.latent_class.search import Run, Stage
from pgmio.engines.learning.latent_class.statistics import criteria
from pgmio.engines.learning.scores import weight_scale
from pgmio.engines.learning.sequences.hidden_markov import HiddenMarkov, Point
from pgmio.engines.learning.sequences.information import free_logits, standard_errors
from pgmio.engines.learning.sequences.resampling import (
    LEAST_TO_RESAMPLE,
    require_sequences,
    resample,
)
from pgmio.engines.learning.surveys import widening
from pgmio.model.distributions.factors import Factor
from pgmio.model.graph import ancestral_set

_MOST_WAVES, _MOST_PARAMETERS, _MOST_WORK = 50, 2_000, 3e10

Figures = dict[tuple[str, ...], Floats]  # by their place in the report


class Solution:
    """A maximum, with its classes in order of size."""

    def __init__(self, likelihood: HiddenMarkov, run: Run[Point], task: Task) -> None:
        self.likelihood, self.size, self.task = likelihood, run.parameters.size, task
        self.chain, self.keys = likelihood.chain(self.size), likelihood.class_keys(self.size)
        self.data = data = likelihood.data.with_variables(self.chain.variables)
        self.scale, self.is_panel = weight_scale(data), data.lengths.max() > 1
        # BIC counts a panel's people, and a few long series' rows.
        people = float(data.weights.sum())
        self.cases = people if people >= data.lengths.max() else data.total_steps
        self._weights = data.weights.repeat(data.lengths) * data.is_observed
        solver = SequenceSolver(self.chain, data, task.resources, targets=[0])
        posteriors = solver.posteriors(run.parameters.p, is_filtered=False)[0]
        order = np.argsort(-(self._weights @ posteriors), kind="stable")
        self.run = run._replace(parameters=likelihood.reordered(run.parameters, order.tolist()))
        self.p, posteriors = self.run.parameters.p, posteriors[:, order]
        self.log_likelihood, self.counts = likelihood.expect(self.run.parameters)
        self.sizes, best = self._weights @ posteriors, posteriors.argmax(axis=1)
        self._entropy = -float(
            self._weights @ (posteriors * np.log(posteriors.clip(1e-300))).sum(axis=1)
        )
        self._classification = np.array(
            [sums_by(best, self._weights * p, self.size) for p in posteriors.T]
        ).T

    @cached_property
    def _answered(self) -> list[int]:
        """For each item. A state that is declared and never chosen is no parameter, and no cell."""
        chosen = (np.bincount(codes + 1)[1:] for codes in self.data.codes[1:])
        return [max(int(np.count_nonzero(counts)), 1) for counts in chosen]

    @cached_property
    def parameter_count(self) -> int:
        states, model = (
            dict(zip(self.data.names, [self.size, *self._answered], strict=True)),
            self.chain.model,
        )
        items = sum(
            (states[n] - 1) * math.prod(map(states.__getitem__, model.parents(n)))
            for n in self.data.names[1:]
        )
        return int(items + sum(model.tables[key].free_parameters() for key in self.keys))

    @property
    def profiles(self) -> Floats:
        """States x classes."""
        return np.hstack([self._marginal(self.p, name) for name in self.data.names[1:]]).T

    def fit(self) -> dict[str, Any]:
        """A row of the report's `sizes`."""
        run, count, rows = self.run, self.parameter_count, float(self.sizes.sum())
        entropy = self._entropy * self.cases / rows  # `criteria` takes its mean over the cases
        expected = Expected(self.log_likelihood, entropy, self.sizes, self.counts)
        waves = int(min(self.data.lengths.max(), _MOST_WAVES))
        cells, answers = (
            math.prod(self._answered) ** waves,
            sum(n > 1 for n in self._answered) * waves,
        )
        return {
            "components": self.size,
            "log_likelihood": self.log_likelihood,
            "parameters": count,
            "df": None if self.is_panel else min(round(self.cases), cells - 1) - count,
            **self._chi_squares(),
            **criteria(expected, count, self.cases, self.scale),
            "smallest_share": float(self.sizes.min() / rows),
            "identified": count < cells and (answers > 2 or self.size == 1),
            "converged": run.converged,
            "starts": run.starts,
            "starts_at_best": run.reached,
        }

    def _chi_squares(self) -> dict[str, float | None]:
        data = self.data
        if self.is_panel or data.codes[1:].min() < 0 or data.cases.is_survey:
            return {"g2": None, "chi2": None}
        rows = data.distinct()
        log_p = SequenceSolver(self.chain, rows, self.task.resources).log_probs(self.p)
        ratios = np.log(rows.weights / self.cases) - log_p
        return {
            "g2": max(2 * float(rows.weights @ ratios), 0.0),
            "chi2": max(float(rows.weights @ np.expm1(ratios.clip(None, 600))), 0.0),
        }

    def _marginal(self, p: Floats, name: str) -> Floats:
        """Classes x states, with any items that have a direct effect on it summed out."""
        model, names = self.chain.model, self.data.names
        members = sorted(ancestral_set({n: model.parents(n)[1:] for n in names[1:]}, [name]))
        axes = {member: i for i, member in enumerate([names[0], *members])}
        factors = (Factor((*model.parents(n), n), self.chain.table(p, n)) for n in members)
        operands: Any = [part for f in factors for part in (f.p, [axes[n] for n in f.scope])]
        return np.asarray(np.einsum(*operands, [0, axes[name]], optimize=len(members) > 2))

    def figures(self, p: Floats) -> Figures:
        """All that has a standard error."""
        first, *moves = (self.chain.table(p, key) for key in self.keys)
        found: Figures = {("shares",): first}
        found |= {("items", name): self._marginal(p, name) for name in self.data.names[1:]}
        found |= {
            ("direct_effects", name): self.chain.table(p, name) for name in self.likelihood.effects
        }
        if moves:
            shares = [first]
            for t in range(min(self.chain.model.slices, _MOST_WAVES) - 1):
                shares.append(shares[-1] @ moves[min(t, len(moves) - 1)])
            found |= {("transitions",): np.array(moves), ("prevalence",): np.array(shares)}
        return found

    def _flat(self, p: Floats) -> Floats:
        return np.concatenate([x.ravel() for x in self.figures(p).values()])

    def _entry(self, flat: Floats | None) -> dict[str, Any] | None:
        found, at = dict[str, Any](), 0
        for (key, *names), like in self.figures(self.p).items() if flat is not None else ():
            numbers = as_json(flat[at : (at := at + like.size)].reshape(like.shape))  # type: ignore[index]
            found[key] = {**found.get(key, {}), names[0]: numbers} if names else numbers
        return found or None

    def describe(self) -> dict[str, Any]:
        """The parts of the report that are about one model."""
        task, count, left_out = self.task, self.parameter_count, []
        p = self.likelihood.point(self.size, np.where(self.p < ZERO, 1e-300, self.p)).p
        estimates, errors, ends = np.where((x := self._flat(p)) < 1e-290, 0, x), None, None
        is_slow = (
            count > _MOST_PARAMETERS or 2 * count * self.likelihood.work(self.size) > _MOST_WORK
        )
        obstacles = {
            "the model is not identified": not self.fit()["identified"],
            "the model is too large to compute them quickly": is_slow,
        }
        for reason in [*filter(obstacles.get, obstacles)][:1]:
            left_out.append({"statistics": ["standard_errors"], "why": reason})
        if not left_out:
            errors, ends = self._wald(estimates)
        method, resampled = "wald", {}
        if task.options["bootstrap"]:
            (ends, samples), method = self._bootstrap(estimates), "bootstrap"
            resampled = {"bootstrap": {"samples": samples, "test_samples": 0, "components": None}}
            left_out.append({"statistics": ["blrt"], "why": "it is for plain latent classes"})
        return {
            "estimates": self._entry(estimates),
            "standard_errors": self._entry(errors),
            "intervals": ends
            and {"method": method, "low": self._entry(ends[0]), "high": self._entry(ends[1])},
            "coefficients": [],
            "classification": as_json(self._classification),
            "residuals": [],
            **resampled,
            "left_out": left_out,
        }

    def _wald(self, estimates: Floats) -> tuple[Floats, list[Floats]]:
        def expect(p: Floats) -> Floats:
            return self.likelihood.expectation(self.size).for_each(p)[1]

        errors = standard_errors(
            self.chain, self.data, self.p, expect, self._flat, self.task.resources
        )
        is_fixed = (estimates < 1e-4) | (estimates > 1 - 1e-4)
        is_inside = ~free_logits(self.chain, self.p, self.counts)[1]
        is_fixed &= self._flat(is_inside.astype(float)) == 0
        if np.isnan(errors[~is_fixed]).any():
            warn_of_singularity()
        cases = self._cases_behind() * self.scale
        z = Z * widening(self.data.units, 0.95)
        ends = [
            probability_limit(estimates, np.where(is_fixed, 1e-14, errors), cases, x)
            for x in (-z, z)
        ]
        return np.where(is_fixed, np.nan, errors), ends

    def _cases_behind(self) -> Floats:
        """For each figure, those of its row."""
        sums, found = self.chain.row_sums(self.counts), self.figures(self.p)
        for (key, *names), like in found.items():
            if key in ("items", "prevalence"):
                cases = self.sizes[:, None] if names else self.data.weights.sum()
                found[key, *names] = np.broadcast_to(cases, like.shape)
            else:
                keys = names or (self.keys[:1] if key == "shares" else self.keys[1:])
                found[key, *names] = np.array([self.chain.table(sums, each) for each in keys])
        return np.concatenate([x.ravel() for x in found.values()])

    def _bootstrap(self, estimates: Floats) -> tuple[list[Floats], int]:
        if self.is_panel:
            require_sequences(self.data, LEAST_TO_RESAMPLE, option("bootstrap"))
        jobs, given = (
            range(self.task.options["bootstrap"] or 0),
            (self.likelihood, self.run.parameters),
        )
        found = self.task.map(refit, jobs, *given, doing="Bootstrapping the estimates")
        draws = np.array([self._flat(p) for p in found if p is not None])
        ends = np.quantile(draws, [0.025, 0.975], axis=0, method="weibull")
        ends += (ends - estimates) * (widening(self.data.units, 0.95) - 1)
        return [*ends.clip(0, 1)], len(draws)


def refit(sample: int, task: Task, likelihood: HiddenMarkov, point: Point) -> Floats | None:
    """On a resample. It starts from the estimates, so the classes keep their meaning."""
    if sample and task.clock.is_up():
        return None
    with events.collecting():
        rows = likelihood.on(resample(likelihood.data, task.generator(sample, 1)))
    return climb_from(rows, point, task)


def climb_from(likelihood: HiddenMarkov, point: Point, task: Task) -> Floats:
    start = likelihood.point(point.size, point.p + 1e-3)
    return likelihood.runs([start], Stage(0, 1e-8, 1_000), task)[0].parameters.p
