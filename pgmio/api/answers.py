"""What questions return: read-only values that are looked up by name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from pgmio.core.arrays import Floats, Ints
from pgmio.core.errors import UnknownNameError
from pgmio.core.text import listing, quote, unknown
from pgmio.model import Variable


class Distribution(Mapping[Any, float]):
    """A posterior. Its keys are states, or tuples of states if a list of variables was asked for.

    `p` has an axis for each of `variables`. `log_evidence` is the log of P(evidence).
    """

    __slots__ = ("_by_tuple", "log_evidence", "p", "variables")

    def __init__(
        self, variables: Sequence[Variable], p: Floats, log_evidence: float, by_tuple: bool = False
    ) -> None:
        self.variables, self.p, self.log_evidence = tuple(variables), p, log_evidence
        self._by_tuple = by_tuple

    def __getitem__(self, key: Any) -> float:
        if not isinstance(key, tuple) and len(self.variables) == 1:
            return self.p.item(self.variables[0].index(key))
        if not isinstance(key, tuple) or len(key) != len(self.variables):
            names = listing(variable.name for variable in self.variables)
            raise UnknownNameError(f"{quote(key)} is not a state for each of {names}")
        return self.p.item(tuple(v.index(s) for v, s in zip(self.variables, key, strict=True)))

    def __iter__(self) -> Iterator[Any]:
        if self._by_tuple:
            return product(*(variable.states for variable in self.variables))
        return iter(self.variables[0].states)

    def __len__(self) -> int:
        return self.p.size

    def __repr__(self) -> str:
        return repr(dict(zip(self, self.p.ravel().tolist(), strict=True)))

    def _repr_html_(self) -> str:
        from pgmio.report.notebook import posteriors_html

        return posteriors_html([(self.variables, self.p)], 1, self.log_evidence)


class Marginals(Mapping[str, Distribution]):
    """Each unobserved variable's posterior. An observed one can be looked up, and is certain."""

    __slots__ = ("_codes", "_p", "_places", "log_evidence")

    def __init__(
        self,
        places: Mapping[str, tuple[int, Variable, int]],
        codes: Ints,
        p: Floats,
        log_evidence: float,
    ) -> None:
        self._places, self._codes, self._p, self.log_evidence = places, codes, p, log_evidence

    def __getitem__(self, name: str) -> Distribution:
        if name not in self._places:
            raise unknown("variable", name, self._places)
        _, variable, first = self._places[name]
        p = self._p[first : first + len(variable.states)]
        return Distribution((variable,), p, self.log_evidence)

    def __iter__(self) -> Iterator[str]:
        return (
            name for name, code in zip(self._places, self._codes.tolist(), strict=True) if code < 0
        )

    def __contains__(self, name: object) -> bool:
        return name in self._places and self._codes[self._places[str(name)][0]] < 0

    def __len__(self) -> int:
        return int((self._codes < 0).sum())

    def __repr__(self) -> str:
        return repr(dict(self))

    def _repr_html_(self) -> str:
        from pgmio.report.notebook import posteriors_html

        posteriors = ((own.variables, own.p) for own in self.values())
        return posteriors_html(posteriors, len(self), self.log_evidence)


@dataclass(frozen=True)
class Assignment:
    """A best joint state. `log_prob` is that of the states together with the evidence."""

    states: Mapping[str, str]
    log_prob: float
    log_evidence: float

    def _repr_html_(self) -> str:
        from pgmio.report.notebook import assignment_html

        return assignment_html(self.states, self.log_prob, self.log_evidence)


@dataclass(frozen=True)
class Influence:
    """What observing one variable would tell about a target.

    bits: their mutual information, given the evidence.
    p: how likely each of the variable's states is.
    posteriors: for each possible state, what the target's posterior would become.
    """

    variable: str
    bits: float
    p: Distribution
    posteriors: Mapping[str, Distribution]


@dataclass(frozen=True)
class Explanation:
    """A target's posterior, the bits of doubt that remain, and the best variables to observe.

    The ranking measures association in the model. It does not say what causes the target.
    """

    target: str
    posterior: Distribution
    entropy: float
    ranking: tuple[Influence, ...]

    def _repr_html_(self) -> str:
        from pgmio.report.notebook import explanation_html

        target, p = self.posterior.variables[0], self.posterior.p
        ranking = [(own.variable, own.bits) for own in self.ranking]
        return explanation_html(target, p, self.entropy, ranking)
