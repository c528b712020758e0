"""Conditional probability tables (CPTs), indexed by state names."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from pgmio.core.arrays import Floats
from pgmio.core.errors import UnknownNameError
from pgmio.core.tabular import Frame, Tabular, configurations
from pgmio.core.text import quote
from pgmio.model.distributions.protocol import Cpd
from pgmio.model.variable import Variable


class Table(Cpd, Tabular, Mapping[Any, Any]):
    """A read-only conditional probability table (CPT), as `BayesNet.table` returns it.

    Index it by the parents' states in order, and then by the variable's state. Fewer states give
    a smaller `Table`, and all of them a probability.

    Parameters
    ----------
    family : tuple of Variable
        The parents, and then the variable.
    p : ndarray
        The probabilities, with an axis for each member of the family.
    counts : ndarray or None
        The number of cases behind each row.

    Examples
    --------
    >>> import pgmio
    >>> model = pgmio.load("samples/chest-clinic.json")
    >>> table = model.table("dysp")
    >>> table["yes"]["no"]["yes"], table["yes", "no"]["yes"]
    (0.8, 0.8)
    >>> table.p.shape
    (2, 2, 2)
    """

    def __init__(self, family: tuple[Variable, ...], p: Floats, counts: Floats | None) -> None:
        self.family, self.expanded, self._counts = family, p, counts

    @property
    def variable(self) -> Variable:
        """The variable whose distribution the table gives."""
        return super().variable

    @property
    def parents(self) -> tuple[Variable, ...]:
        """The conditioning variables, in the order of the axes."""
        return self.family[:-1]

    @property
    def p(self) -> Floats:
        """The read-only probabilities, with an axis for each parent and the variable's last."""
        return self.expanded

    @property
    def counts(self) -> Floats | None:
        """The cases behind each row, with NaN where unknown. None if no row has a count."""
        return self._counts

    def rows(self) -> Iterator[tuple[tuple[str, ...], list[float]]]:
        """Iterate over the rows, with the last parent varying fastest.

        Returns
        -------
        iterator of (tuple of str, list of float)
            The parents' states, and the probability of each of the variable's states.

        Examples
        --------
        >>> import pgmio
        >>> model = pgmio.load("samples/chest-clinic.json")
        >>> list(model.table("lung").rows())
        [(('yes',), [0.1, 0.9]), (('no',), [0.01, 0.99])]
        """
        givens = product(*(parent.states for parent in self.parents))
        return zip(givens, self.p.reshape(-1, self.p.shape[-1]).tolist(), strict=True)

    def __getitem__(self, key: Any) -> Any:
        states = key if isinstance(key, tuple) else (key,)
        if len(states) > len(self.family):
            message = f"{quote(key)} has more states than the table has variables"
            raise UnknownNameError(message, f"table {quote(self.variable.name)}")
        return self._at(tuple(v.index(s) for v, s in zip(self.family, states, strict=False)))

    def _at(self, at: tuple[int, ...]) -> Any:
        if len(at) == len(self.family):
            return float(self.expanded[at])
        counts = None if self._counts is None else np.asarray(self._counts[at])
        return Table(self.family[len(at) :], self.expanded[at], counts)

    def __eq__(self, other: object) -> bool:
        if not self.family or (isinstance(other, Table) and not other.family):
            return self is other  # outside a model it has no numbers to compare
        return super().__eq__(other)

    def __repr__(self) -> str:
        return super().__repr__() if self.family else f"{type(self).__name__}(...)"

    def _repr_html_(self) -> Any:
        return super()._repr_html_() if self.family else None

    def __iter__(self) -> Iterator[str]:
        return iter((self.family or [self.variable])[0].states)

    def __len__(self) -> int:
        return len((self.family or [self.variable])[0].states)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Otherwise NumPy and pandas would take a table for the list of its keys."""
        return np.array(self.p, dtype, copy=copy)

    def _frame(self, limit: int | None) -> Frame:
        name, given = self.variable.name, ", ".join(parent.name for parent in self.parents)
        p = self.p.reshape(-1, len(self.variable.states))
        columns = list(zip(self.variable.states, p.T, strict=True))
        title = f"P({name} | {given})" if given else f"P({name})"
        return Frame(title, len(p), configurations(self.parents, limit), columns)
