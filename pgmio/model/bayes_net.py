"""Bayesian networks, and latent-class models as a special case."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, Unpack

import numpy as np

from pgmio.core.errors import ModelError, Notice
from pgmio.core.text import quote, shortest
from pgmio.model.base import (
    Details,
    Model,
    Variables,
    VariablesByName,
    check_mappings,
    parent_names,
    refuse_reordering,
)
from pgmio.model.checks import Faults
from pgmio.model.table import Table, build_table, table_shape
from pgmio.model.variable import Variable


class BayesNet(Model):
    """A Bayesian network: a DAG with a conditional probability table (CPT) for each variable.

    Parameters
    ----------
    variables : iterable of Variable, or mapping
        The variables, or a mapping from each name to its states or its `Variable`.
    tables : mapping
        Each variable's CPT: a mapping from the parents' states (a tuple for several) to rows,
        a list of rows with the last parent varying fastest, or an array with an axis for each
        parent and the variable's axis last.
    parents : mapping of str to sequence of str, optional
        Each variable's parents. A variable that is left out is a root.
    counts : mapping, optional
        For any variable, the number of cases behind each row, by states or in order.
    **details
        `name`, `description`, `target`, `discriminative`, `elimination_order`, `meta`,
        `provenance` and `schema`, as described in `Model`.

    Raises
    ------
    ModelError
        With every fault, if the model is not valid.

    Examples
    --------
    >>> import pgmio
    >>> model = pgmio.BayesNet(
    ...     {"rain": ["no", "yes"], "heat": ["cool", "hot"]},
    ...     tables={"rain": [0.8, 0.2], "heat": {"no": [0.3, 0.7], "yes": [0.9, 0.1]}},
    ...     parents={"heat": ["rain"]},
    ... )
    >>> model.arcs
    [('rain', 'heat')]
    """

    kind = "bn"
    _tables: Mapping[str, Table]

    def __init__(
        self,
        variables: Variables,
        tables: Mapping[str, Any],
        *,
        parents: Mapping[str, Sequence[str]] | None = None,
        counts: Mapping[str, Any] | None = None,
        **details: Unpack[Details],
    ) -> None:
        faults = Faults()
        tables, parents, counts = check_mappings(
            faults, tables=tables, parents=parents, counts=counts
        )
        self._set_variables(variables, faults)
        broken = self._set_parents(self._check_arcs(parents, faults), faults)
        self._check_keys(tables, "table", faults)
        for name in counts:
            faults.known(name, self.variables, "counts")
        built = {}
        for name, variable in self.variables.items():
            if name not in broken and tables.get(name) is not None:
                family = [self.variables[parent] for parent in self._parents[name]]
                built[name] = build_table(variable, family, tables[name], counts.get(name), faults)
        self._set_details(details, faults)
        faults.raise_any()
        self._set(_tables=built)

    def _check_arcs(
        self, parents: Mapping[str, Sequence[str]], faults: Faults
    ) -> Mapping[str, Sequence[str]]:
        return parents

    def table(self, name: str) -> Table:
        """A variable's conditional probability table.

        Parameters
        ----------
        name : str
            The variable's name.

        Returns
        -------
        Table
            P(variable | parents).

        Examples
        --------
        >>> import pgmio
        >>> model = pgmio.load("samples/chest-clinic.json")
        >>> model.table("lung")["yes"]
        {'yes': 0.1, 'no': 0.9}
        """
        return self._tables[self.variables[name].name]

    @property
    def parameters(self) -> int:
        """The number of free parameters."""
        return sum(t.p.size - t.p.size // t.p.shape[-1] for t in self._tables.values())

    def with_table(
        self, name: str, *, p: Any, parents: Sequence[str] | None = None, counts: Any = None
    ) -> Self:
        """Copy the network with one CPT replaced.

        Parameters
        ----------
        name : str
            The variable's name.
        p : mapping, array-like or Table
            The new CPT, in any form that the constructor takes.
        parents : sequence of str, optional
            New parents. By default the variable keeps its parents.
        counts : mapping or array-like, optional
            The number of cases behind each row. The old counts are dropped.

        Returns
        -------
        BayesNet
            A model of the same class.

        Examples
        --------
        >>> import pgmio
        >>> model = pgmio.load("samples/chest-clinic.json")
        >>> model.with_table("smoke", p=[0.2, 0.8]).table("smoke")
        {'yes': 0.2, 'no': 0.8}
        """
        return self._copy_with(self.variables[name], parents, p, counts)

    def with_variable(
        self,
        variable: Variable | str,
        states: Iterable[object] | None = None,
        *,
        parents: Sequence[str] | None = None,
        p: Any = None,
    ) -> Self:
        """Copy the network with a variable added or replaced.

        Parameters
        ----------
        variable : Variable or str
            A new variable or its name. A `Variable` with an existing name replaces that variable
            and keeps its CPT; its states may be renamed, but not reordered.
        states : iterable, optional
            The states, if `variable` is a name.
        parents : sequence of str, optional
            The parents. By default a new variable has none, or in a latent-class model the class.
        p : mapping, array-like or Table, optional
            The CPT. By default a new variable is uniform.

        Returns
        -------
        BayesNet
            A model of the same class.

        Examples
        --------
        >>> import pgmio
        >>> model = pgmio.load("samples/chest-clinic.json")
        >>> model.with_variable("cough", ["yes", "no"], parents=["bronc"]).table("cough")["no"]
        {'yes': 0.5, 'no': 0.5}
        """
        if not isinstance(variable, Variable):
            variable = Variable(VariablesByName.to_name(variable), () if states is None else states)
            if variable.name in self.variables:
                message = "exists already; change it by `with_table`, or give a `Variable`"
                raise ModelError([Notice("duplicate", f"variable {quote(variable.name)}", message)])
        name = variable.name
        if name in self.variables:
            old = self.table(name)
            if p is None or any(parent == name for parent, _ in self.arcs):
                refuse_reordering(name, "states", old.variable.states, variable.states)
            if p is None:
                kept = self._copy_with(variable, None, old.p, old.counts)
                names = self.parents(name) if parents is None else parent_names(parents)
                if names == self.parents(name):
                    return kept
                return kept.with_table(name, p=kept.table(name), parents=names)
        return self._copy_with(variable, parents, p, None)

    def replace(self, **changes: Any) -> Self:
        """Copy the network with some of the constructor's arguments changed.

        Parameters
        ----------
        **changes
            Arguments of the constructor. New `tables` drop the counts, unless `counts` is given.

        Returns
        -------
        BayesNet
            A validated model of the same class.
        """
        if "tables" in changes:
            changes.setdefault("counts", None)
        return super().replace(**changes)

    def _copy_with(self, variable: Variable, parents: Any, p: Any, counts: Any) -> Self:
        name, arguments = variable.name, self._arguments()
        if parents is None:
            parents = self._parents.get(name, self._default_parents())
        parents = parent_names(parents)
        if p is None:
            shape = table_shape(variable, [self.variables[parent] for parent in parents])
            p = np.full(shape, 1 / shape[-1])
        for key, value in {"variables": variable, "parents": parents, "tables": p}.items():
            arguments[key][name] = value
        arguments["counts"][name] = counts
        # The stored order was chosen for the old graph.
        order = self.elimination_order if self._parents.get(name) == parents else None
        return self.replace(**arguments, elimination_order=order)

    def _default_parents(self) -> tuple[str, ...]:
        return ()

    def _arguments(self) -> dict[str, Any]:
        return {
            "variables": dict(self.variables),
            "tables": {name: table.p for name, table in self._tables.items()},
            "parents": dict(self._parents),
            "counts": {name: table.counts for name, table in self._tables.items()},
        }

    def _body(self) -> dict[str, Any]:
        return {"tables": [_table_entry(table) for table in self._tables.values()]}


class LatentClass(BayesNet):
    """A latent-class (naive Bayes) model: one latent root is the only parent of all the others.

    Parameters
    ----------
    variables : iterable of Variable, or mapping
        As for `BayesNet`. Exactly one variable must be latent.
    tables : mapping
        The class prior, and each other variable's CPT given the class, as for `BayesNet`.
    parents : mapping of str to sequence of str, optional
        Implied by the model. If given, they must agree with it.
    counts : mapping, optional
        For any variable, the number of cases behind each row, by states or in order.
    **details
        `name`, `description`, `target`, `discriminative`, `elimination_order`, `meta`,
        `provenance` and `schema`, as described in `Model`.

    Raises
    ------
    ModelError
        With every fault, if the model is not valid.

    Examples
    --------
    >>> from pgmio import LatentClass, Variable
    >>> model = LatentClass(
    ...     [Variable("type", ["a", "b"], latent=True), Variable("likes", ["no", "yes"])],
    ...     tables={"type": [0.6, 0.4], "likes": {"a": [0.9, 0.1], "b": [0.2, 0.8]}},
    ... )
    >>> model.latent.name, model.parents("likes")
    ('type', ('type',))
    """

    kind = "nb"

    @property
    def latent(self) -> Variable:
        """The variable whose states are the classes."""
        return next(variable for variable in self.variables.values() if variable.latent)

    def _default_parents(self) -> tuple[str, ...]:
        return (self.latent.name,)

    def _check_arcs(
        self, parents: Mapping[str, Sequence[str]], faults: Faults
    ) -> Mapping[str, Sequence[str]]:
        latents = [name for name, variable in self.variables.items() if variable.latent]
        if len(latents) != 1:
            message = f"a latent-class model has one latent variable, not {len(latents)}"
            faults.add("not-latent-class", "variables", message)
            return parents
        star = {name: [] if name in latents else latents for name in self.variables}
        arcs = {name: list(parent_names(given)) for name, given in parents.items()}
        for name, given in arcs.items():
            if given != star.get(name, given):
                message = f"in a latent-class model they must be {quote(star[name])}"
                faults.add("not-latent-class", f"parents of {quote(name)}", message)
        return star | arcs


def default_target(model: Model) -> str | None:
    """What is predicted if no target is named."""
    if model.target is None and isinstance(model, LatentClass):
        return model.latent.name
    return model.target


def _table_entry(table: Table) -> dict[str, Any]:
    rows: list[dict[str, Any]] = [
        {"given": list(given), "p": document_row(p)} for given, p in table.rows()
    ]
    if table.counts is not None:
        for row, count in zip(rows, table.counts.ravel().tolist(), strict=True):
            if not math.isnan(count):
                row["count"] = shortest(count)
    parents = [parent.name for parent in table.parents]
    return {"variable": table.variable.name, "parents": parents, "rows": rows}


def document_row(p: list[float]) -> list[float]:
    """Probabilities in their shortest form: 0 and 1 stand without a decimal point."""
    return [int(x) if x in (0.0, 1.0) else x for x in p]
