"""How much each attribute tells about the class, which sets the prior of its coefficients.

A ridge that is strong enough for many useless attributes would also flatten a few useful ones.
"""

import math

import numpy as np

from pgmio.core.arrays import Floats, Ints
from pgmio.data.fitting.discretize import x_log_x
from pgmio.engines.learning.classifiers.features import Features

_LEAST_RELEVANCE = 0.3
_NOISE = 2.0  # so many deviations by chance are added to every attribute's information
_SLABS = 3.0 ** np.arange(1, 8)  # an effect's variance over that of its estimate, equally likely
_SPIKE = 0.01  # not 0, as an attribute may matter only given others
_SURE = 0.9


def by_relevance(features: Features, counts: Floats) -> Features:
    """Scaled by each attribute's mutual information with the class, relative to the mean of all."""
    statistics, freedom, cases = _g_tests(counts, features.state_at)
    if not freedom.any():
        return features
    information = (statistics - freedom).clip(0) / (2 * cases)  # less Miller and Madow's bias
    noise = np.sqrt(freedom / 2) / cases
    # Where no attribute tells more than chance would, all are alike.
    information += _NOISE * noise[freedom > 0].mean()
    relevance = information / information[freedom > 0].mean()
    return features.scaled(_LEAST_RELEVANCE + (1 - _LEAST_RELEVANCE) * relevance)


def inclusion_probabilities(counts: Floats, state_at: Ints) -> Floats:
    """That each attribute depends on the class, under a spike-and-slab prior.

    Under a slab of variance g, the G statistic is 1 + g times a chi-square. The share of such
    attributes has a uniform prior, which allows for their number (Scott and Berger 2010).
    """
    statistics, freedom, _ = _g_tests(counts, state_at)
    logs = np.outer(statistics, _SLABS / (1 + _SLABS)) - np.outer(freedom, np.log1p(_SLABS))
    log_factors = np.logaddexp.reduce(logs / 2, axis=1) - math.log(len(_SLABS))
    log_odds = np.linspace(-math.log(len(freedom) + 1) - 3, 6, 50)[:, None]  # of that share
    # Shares x attributes. On this grid, a uniform share has a density of share x (1 - share).
    evidence, norms = np.logaddexp(0, log_odds + log_factors), np.logaddexp(0, log_odds)
    log_posterior = (evidence - norms).sum(axis=1) + (log_odds - 2 * norms)[:, 0]
    posterior = np.exp(log_posterior - np.logaddexp.reduce(log_posterior))
    return np.asarray(np.einsum("s,sa->a", posterior, -np.expm1(-evidence)))


def some_stand_out(features: Features, counts: Floats) -> bool:
    """Whether some attributes surely tell about the class, and others probably do not.

    Among useless ones alone, screening would pick those that tell most by chance.
    """
    p = inclusion_probabilities(counts, features.state_at)
    return bool((p > _SURE).any() and (p < 0.5).any())


def screened(features: Features, counts: Floats) -> Features:
    """With the attributes that may tell nothing all but left out."""
    return features.scaled(_SPIKE + inclusion_probabilities(counts, features.state_at))


def _g_tests(counts: Floats, state_at: Ints) -> tuple[Floats, Ints, Floats]:
    """Each attribute's G statistic against the class, its degrees of freedom, and its cases."""
    firsts, observed = state_at[1:-1], counts.copy()
    observed[state_at[1:] - 1] = 0
    by_state, by_class = observed.sum(axis=1), np.add.reduceat(observed, firsts)
    bits = np.add.reduceat(x_log_x(observed).sum(axis=1) - x_log_x(by_state), firsts)
    bits += x_log_x(by_class.sum(axis=1)) - x_log_x(by_class).sum(axis=1)
    states, classes = np.add.reduceat(by_state > 0, firsts), (by_class > 0).sum(axis=1)
    freedom = (states - 1).clip(0) * (classes - 1).clip(0)
    return 2 * math.log(2) * bits, freedom, by_class.sum(axis=1).clip(1)
