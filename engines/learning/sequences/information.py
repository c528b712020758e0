"""Standard errors from the observed information, for any function of a chain's parameters."""

from collections.abc import Callable

import numpy as np

from pgmio.core.arrays import Flags, Floats, offsets
from pgmio.data.sequences.panel import Sequences
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.sequences.chain import Chain
from pgmio.engines.inference.sequences.solver import SequenceSolver
from pgmio.engines.learning import surveys
from pgmio.engines.learning.latent_class.estimates import BOUNDARY_CASES, BOUNDARY_P

_STEP, _SINGULAR, _ESTIMABLE = 1e-5, 1e-7, 1e-4


def free_logits(chain: Chain, p: Floats, counts: Floats) -> tuple[Flags, Flags]:
    """Which parameters have a logit of their own, and which are on the boundary."""
    is_zero = ((p < BOUNDARY_P) & (counts < BOUNDARY_CASES)) | (chain.row_sums(counts) == 0)
    ranks = np.lexsort((-p, np.arange(len(chain.row_sizes)).repeat(chain.row_sizes)))
    is_free = ~is_zero
    is_free[ranks[offsets(chain.row_sizes)[:-1]]] = False  # the likeliest state is the reference
    return is_free, is_zero | (chain.row_sums(1.0 * is_free) == 0)


def standard_errors(
    chain: Chain,
    data: Sequences,
    p: Floats,
    expect: Callable[[Floats], Floats],
    figures: Callable[[Floats], Floats],
    resources: Resources,
) -> Floats:
    """Of the `figures`, by the delta method. NaN for what a singular information leaves open.

    expect: the expected counts, for each row of parameters. They give the gradient, and its
    differences the information. In a survey, the covariance is the sandwich estimate.
    """
    counts = expect(p[None])[0]
    free = np.flatnonzero(free_logits(chain, p, counts)[0])

    def gradient(counts: Floats, p: Floats) -> Floats:
        return (counts - chain.row_sums(counts) * p)[..., free]

    def moved(step: float) -> Floats:
        q = np.tile(p, (len(free), 1))
        q[np.arange(len(free)), free] *= np.exp(step)
        return q / chain.row_sums(q)

    up, down = moved(_STEP), moved(-_STEP)
    information = (gradient(expect(down), down) - gradient(expect(up), up)) / (2 * _STEP)
    changes = [figures(a) - figures(b) for a, b in zip(up, down, strict=True)]
    jacobian = np.reshape(changes, (len(free), len(figures(p)))).T / (2 * _STEP)
    scale = 1 / np.sqrt((counts * (1 - p))[free].clip(1e-12))  # the information of complete rows
    values, vectors = np.linalg.eigh((information + information.T) / 2 * scale * scale[:, None])
    is_regular, basis = values > _SINGULAR, scale[:, None] * vectors
    along = jacobian @ basis
    solved = along[:, is_regular] / values[is_regular]
    if not data.cases.is_survey:
        variances = (solved * along[:, is_regular]).sum(axis=1)
    else:
        each = SequenceSolver(chain, data, resources).counts_by_sequence(p)
        scores = np.array([gradient(n[: len(p)], p) for n in each])
        effects = solved @ basis[:, is_regular].T
        variances = (effects @ surveys.spread_of(scores, data.cases) * effects).sum(axis=1)
    is_open = np.square(along[:, ~is_regular]).sum(axis=1) > _ESTIMABLE * np.square(along).sum(
        axis=1
    )
    return np.where(is_open, np.nan, np.sqrt(variances.clip(0)))
