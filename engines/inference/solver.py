"""What every way of answering questions offers. Variables and states are numbers here."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from pgmio.core.arrays import Flags, Floats, Ints


class Evidence(NamedTuple):
    """codes: each variable's state, or -1; 32-bit.
    roles: SUMMED where there is evidence of any kind, and else UNASKED; 8-bit. So a variable that
        has a state and is UNASKED has been set by an intervention.
    likelihoods: a weight of at most 1 for every state of every variable.
    """

    codes: Ints
    roles: Ints
    likelihoods: Floats


class Solver(Protocol):
    """Each answer begins with a log-probability. Where that is -inf, the rest means nothing.

    The variables that are asked about are unobserved, and have more than one state.
    A table's `codes` are variables x rows.
    """

    def joint(self, evidence: Evidence, variables: Sequence[int]) -> tuple[float, Floats]:
        """The evidence's log-probability, and the posterior with an axis for each variable."""

    def marginals(self, evidence: Evidence) -> tuple[float, Floats]:
        """The evidence's log-probability, and a posterior for each state of each variable."""

    def best(self, evidence: Evidence, variables: Sequence[int]) -> tuple[float, Ints]:
        """The variables' best joint state, and its log-probability together with the evidence."""

    def sample(self, evidence: Evidence, seed: int, first: int, count: int) -> tuple[float, Ints]:
        """The evidence's log-probability, and the seed's draws from `first` on, as codes."""

    def log_prob(self, codes: Ints) -> Floats:
        """Each row's log-probability."""

    def predict(self, codes: Ints, target: int) -> Floats:
        """Rows x states of a target that no row observes. An impossible row is all zeros."""

    def complete(self, codes: Ints, wanted: Flags, seed: int = -1) -> Ints:
        """`codes` with the `wanted` variables' empty cells filled, except in impossible rows.

        They get their most probable joint state or, with a seed, a draw.
        """
