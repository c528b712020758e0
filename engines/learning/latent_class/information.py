"""Standard errors from the information matrix, and whether a model is identified.

A score is the gradient of a row's log-probability. The empirical information is the sum of the
scores' outer products (McLachlan and Peel 2000, section 2.15), as poLCA has it. Its inverse grows
without bound as a class's cases near its parameters, so the observed information then takes over.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from pgmio.core.arrays import Flags, Floats, Ints
from pgmio.core.machine import check_interrupt
from pgmio.data.dataset import Dataset
from pgmio.engines.learning import surveys
from pgmio.engines.learning.latent_class.responses import Design, Responses

_CHUNK_CELLS = 100_000
_SINGULAR, _ESTIMABLE = 1e-9, 1e-6
_MOST_RANKED = 300  # parameters
_LEAST_CASES = 4  # for each of a class's parameters; with these, errors are about 15% too large


class Estimates(NamedTuple):
    """A model's estimates, their standard errors, or one end of their intervals. NaN is none.

    p: states x classes. coefficients: terms x classes, against the first class.
    """

    shares: Floats
    p: Floats
    coefficients: Floats


def indicators(rows: Responses, columns: int) -> Iterator[tuple[slice, Floats, Floats]]:
    """For some rows at a time, states x rows with 1 if chosen, and items x rows if observed.

    columns: how many numbers the caller makes of each row.
    """
    step = max(_CHUNK_CELLS // max(columns, rows.states), 512)
    code_of = np.arange(rows.states) - rows.state_at[rows.item_of]
    for first in range(0, len(rows), step):
        check_interrupt()
        part = slice(first, first + step)
        codes = rows.codes[:, part]
        yield (
            part,
            (codes[rows.item_of] == code_of[:, None]).astype(float),
            (codes >= 0).astype(float),
        )


def standard_errors(rows: Responses, parameters: Floats, fixed: Flags, data: Dataset) -> Estimates:
    """By the delta method, with the `fixed` probabilities (states x classes) taken as known.

    In a survey, the covariance is the sandwich estimate. What a singular information matrix does
    not determine has no standard error. `data` has the rows before they were merged.
    """
    free = _free_logits(rows, parameters, fixed)
    jacobians = _jacobians(rows, parameters, free)
    size = jacobians.shares.shape[-1]
    information, spread = np.zeros((size, size)), np.zeros((size, size))
    by_unit = None if data.units is None else _UnitTotals(rows, data.units, data.weights, size)
    for part, scores in _scores(rows, parameters, free):
        information += _cross_products(scores, rows.weights[part])
        if by_unit is not None:
            by_unit.add(part, scores)
        elif data.is_survey:
            spread += _cross_products(scores, rows.squares[part])
    if (rows.weights @ rows.posteriors(parameters) < _LEAST_CASES * free.sum(axis=0)).any():
        information += _to_observed(rows, parameters, free)
    spread = spread if by_unit is None else by_unit.covariance()
    scale = 1 / np.sqrt(np.maximum(information.diagonal(), 1e-14 * rows.cases))
    values, vectors = np.linalg.eigh(information * scale * scale[:, None])
    regular = values > _SINGULAR
    basis = scale[:, None] * vectors

    def errors(jacobian: Floats) -> Floats:
        along = jacobian @ basis
        squares, solved = along**2, along[..., regular] / values[regular]
        if data.is_survey:
            gradients = solved @ basis[:, regular].T
            variances = (gradients @ spread * gradients).sum(axis=-1)
        else:
            variances = (solved * along[..., regular]).sum(axis=-1)
        estimable = squares[..., ~regular].sum(axis=-1) <= _ESTIMABLE * squares.sum(axis=-1)
        return np.where(estimable, np.sqrt(np.maximum(variances, 0)), np.nan)

    return Estimates(*map(errors, jacobians))


def _cross_products(scores: Floats, weights: Floats) -> Floats:
    weighted = scores * np.sqrt(weights)
    return np.asarray(weighted @ weighted.T)


class _UnitTotals:
    """The scores' weighted sums in each primary sampling unit."""

    def __init__(self, rows: Responses, units: Ints, weights: Floats, size: int) -> None:
        from scipy.sparse import csc_array

        self._units, shape = units, (int(units[1].max()) + 1, len(rows))
        self._weights = csc_array((weights, (units[1], rows.places)), shape)
        self._totals = np.zeros((shape[0], size))

    def add(self, part: slice, scores: Floats) -> None:
        self._totals += self._weights[:, part] @ scores.T

    def covariance(self) -> Floats:
        return surveys.covariance(self._totals, self._units)


def _free_logits(rows: Responses, parameters: Floats, fixed: Flags) -> Flags:
    """States x classes. An item's likeliest state is the reference of its logits."""
    free, classes = ~fixed, np.arange(fixed.shape[1])
    for first, last in zip(rows.state_at, rows.state_at[1:], strict=False):
        free[first + parameters[first:last].argmax(axis=0), classes] = False
    return free


def _scores(rows: Responses, parameters: Floats, free: Flags) -> Iterator[tuple[slice, Floats]]:
    """(The free logits, and then terms x all classes but the first) x rows."""
    states, classes = free.nonzero()
    posteriors, priors = rows.posteriors(parameters), rows.design.priors(parameters[rows.states :])
    design, p = rows.standardized_design[0], parameters[states, classes, None]
    for part, chosen, observed in indicators(rows, parameters.size):
        patterns = rows.design.patterns[part]
        posterior = np.ascontiguousarray(posteriors[part].T)
        residuals = chosen[states] - observed[rows.item_of[states]] * p
        of_terms = design[patterns].T[:, None] * (posterior - priors[patterns].T)[1:]
        yield part, np.vstack([residuals * posterior[classes], of_terms.reshape(-1, len(patterns))])


def _to_observed(rows: Responses, parameters: Floats, free: Flags) -> Floats:
    """What turns the empirical information into the observed (Louis 1982).

    That is the information of the rows with their classes, less those scores' expected products.
    """
    (states, classes), size = free.nonzero(), free.shape[1]
    posteriors, priors = rows.posteriors(parameters), rows.design.priors(parameters[rows.states :])
    terms = len(states) + np.arange(rows.terms * (size - 1))
    found = np.zeros((len(states) + len(terms),) * 2)
    for part, chosen, observed in indicators(rows, parameters.size):
        patterns, weights = rows.design.patterns[part], rows.weights[part]
        design, prior = rows.standardized_design[0][patterns].T, priors[patterns].T
        for k in range(size):
            own = np.flatnonzero(classes == k)
            items, p = rows.item_of[states[own]], parameters[states[own], k]
            members = weights * posteriors[part, k]
            gaps = (np.eye(size)[:, [k]] - prior)[1:]
            of_terms = (design[:, None] * gaps).reshape(-1, len(patterns))
            scores = np.vstack([chosen[states[own]] - observed[items] * p[:, None], of_terms])
            answers = (observed @ members)[items] * (items[:, None] == items)
            found[np.ix_(own, own)] += answers * (np.diag(p) - np.outer(p, p))
            found[np.ix_(terms, terms)] += _cross_products(of_terms, weights * prior[k])
            found[np.ix_(*[np.append(own, terms)] * 2)] -= _cross_products(scores, members)
    return found


def _jacobians(rows: Responses, parameters: Floats, free: Flags) -> Estimates:
    """Each estimate's derivatives, on a last axis that is laid out like the scores."""
    p, (states, classes), size = parameters[: rows.states], free.nonzero(), free.shape[1]
    logits, total = len(states), len(states) + rows.terms * (size - 1)
    of_p = np.zeros((*p.shape, total))
    is_same_state = np.arange(rows.states)[:, None] == states
    of_p[:, classes, np.arange(logits)] = (
        (rows.item_of[:, None] == rows.item_of[states])
        * p[:, classes]
        * (is_same_state - p[states, classes])
    )
    design, to_users = rows.standardized_design
    priors, others = rows.design.priors(parameters[rows.states :]), np.eye(size)[:, 1:]
    weighted = rows.pattern_shares[:, None] * priors
    gradients = [(weighted[:, [k]] * design).T @ (others[k] - priors[:, 1:]) for k in range(size)]
    of_shares, of_terms = np.zeros((size, total)), np.zeros((rows.terms, size, total))
    of_shares[:, logits:] = np.reshape(gradients, (size, -1))
    of_terms[..., logits:] = np.kron(to_users, others).reshape(rows.terms, size, -1)
    return Estimates(of_shares, of_p, of_terms)


@cache
def is_identified(cards: tuple[int, ...], classes: int) -> bool:
    """Whether items of these many states determine the parameters, almost everywhere.

    Kruskal's condition suffices (Allman, Matias and Rhodes 2009). Where it fails, the rank of the
    scores at a random point decides, as for Goodman's (1974) three classes on four binary items.
    """
    thirds = [1, 1, 1]
    for card in sorted(cards, reverse=True):
        thirds[thirds.index(min(thirds))] = min(min(thirds) * card, classes)
    if classes == 1 or sum(thirds) >= 2 * classes + 2:
        return True
    count, cells = classes * (sum(cards) - len(cards) + 1) - 1, math.prod(cards)
    if count >= cells or count > _MOST_RANKED:
        return count < cells and sum(card > 1 for card in cards) > 2
    rng = np.random.default_rng(0)
    codes = np.array([rng.integers(card, size=40 * count, dtype=np.int16) for card in cards])
    rows = Responses(codes, np.array(cards), np.ones(40 * count), Design.intercept(40 * count))
    p = rows.normalize(rng.standard_exponential((rows.states, classes)), 0.05)
    point = rows.parameters(np.full(classes, 1 / classes), p)
    free = _free_logits(rows, point, np.zeros(p.shape, bool))
    scores = np.hstack([part for _, part in _scores(rows, point, free)])
    return bool(np.linalg.matrix_rank(scores, rtol=1e-11) == count)
