"""Dynamic Bayesian networks, and influence diagrams over time."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, wraps
from typing import Any, Self, TypeVar, Unpack, cast

import numpy as np

from pgmio.core.errors import OptionError
from pgmio.core.text import listing, quote, shortest
from pgmio.model import records
from pgmio.model.base import (
    Details,
    Model,
    Variables,
    VariablesByName,
    check_mappings,
    details_of,
    parent_names,
)
from pgmio.model.checks import Faults
from pgmio.model.distributions.formula import names_in
from pgmio.model.distributions.protocol import Cpd
from pgmio.model.dynamic.copies import (
    ANY_NAME,
    Copy,
    TemplateVariables,
    parse_copy,
    rename_copies,
    stands_in,
)
from pgmio.model.dynamic.template import Template, Timing, check_timing
from pgmio.model.dynamic.unrolling import Unrolling, unroll
from pgmio.model.frozen import FrozenDict
from pgmio.model.influence_diagram import list_utilities, make_network
from pgmio.model.network import Network
from pgmio.model.super_values import parts_of
from pgmio.model.utility import Utility, utility_entry
from pgmio.model.variable import Variable

F = TypeVar("F", bound=Callable[..., Any])


def _or_unrolled(method: F) -> F:
    """Given a slice's own name, such as "rain_2", the method is the unrolled network's."""

    @wraps(method)
    def either(self: "DynamicNetwork", *arguments: Any, **keywords: Any) -> Any:
        name = arguments[0] if arguments else keywords.get("name")
        is_own = not isinstance(name, str) or name in self.template.nodes
        if is_own or self.unrolling.find(name) is None:
            return method(self, *arguments, **keywords)
        return getattr(self.unroll(), method.__name__)(*arguments, **keywords)

    return cast(F, either)


def _of_unrolled(method: F) -> F:
    """For what has no meaning in a template."""

    @wraps(method)
    def delegate(self: "DynamicNetwork", *arguments: Any, **keywords: Any) -> Any:
        return getattr(self.unroll(), method.__name__)(*arguments, **keywords)

    return cast(F, delegate)


class DynamicNetwork(Network):
    """A network or an influence diagram that repeats over time, held as its template.

    Among parents, "rain[t-1]" is the rain one slice earlier. A table holds in every slice, except
    where one such as "rain[0]" takes its place. A static node's parent names its slice, as in
    "rain[last]". In questions, the copy of "rain" in slice 2 is "rain_2".

    Parameters
    ----------
    variables, tables, parents
        As for `BayesNet`. A slice in which a variable's parents do not exist needs its own table.
    slices : int, default 2
        How many there are when it is unrolled. Sequences in a table may have any lengths.
    static : sequence of str, optional
        The variables and utilities that stand outside the slices.
    start : mapping of str to int, optional
        The first slice of each node that does not begin in slice 0.
    decisions, utilities : optional
        As for `InfluenceDiagram`. A utility such as "cost[0]" or "cost[last]" takes the place of
        "cost" in that slice.
    discount : float or mapping of str to float, optional
        The rate r of all utilities or of each: in slice t it counts 1 / (1 + r) ** t.
    counts, **details
        As for `BayesNet`.

    Examples
    --------
    >>> import pgmio
    >>> model = pgmio.DynamicNetwork(
    ...     {"rain": ["yes", "no"]},
    ...     tables={"rain[0]": [0.5, 0.5], "rain": {"yes": [0.7, 0.3], "no": [0.2, 0.8]}},
    ...     parents={"rain": ["rain[t-1]"]},
    ...     slices=3,
    ... )
    >>> round(pgmio.Engine(model).posterior("rain_2", {"rain_0": "yes"})["yes"], 2)
    0.55
    """

    language, is_causal = "dynamic Bayesian network", True
    slices: int
    static: tuple[str, ...]
    start: Mapping[str, int]
    discount: Mapping[str, float]
    template: Template
    variables: TemplateVariables
    _network: Network  # the template, in which a lagged parent is a root

    def __init__(
        self,
        variables: Variables,
        tables: Mapping[str, Any] | None = None,
        *,
        parents: Mapping[str, Sequence[str]] | None = None,
        slices: int = 2,
        static: Sequence[str] = (),
        start: Mapping[str, int] | None = None,
        decisions: Sequence[str] = (),
        utilities: Iterable[Utility] | Mapping[str, Utility] = (),
        discount: float | Mapping[str, float] | None = None,
        counts: Mapping[str, Any] | None = None,
        **details: Unpack[Details],
    ) -> None:
        faults = Faults()
        given, arcs = map(dict, check_mappings(faults, tables=tables, parents=parents))
        if isinstance(variables, Mapping):
            variables = {name: v for name, v in variables.items() if not stands_in(v)}
        self._set_variables(variables, faults)
        self._set(variables=TemplateVariables(self.variables))
        terms = list_utilities(utilities, faults)
        sums = [u.name for u in terms if parse_copy(u.name, {x.name for x in terms}).at is None]
        nodes = [*self.variables, *sums]
        for name in (name for name, parts in parts_of(terms).items() if parts):
            message = "in a dynamic model, a formula cannot name other utilities"
            faults.add("bad-time", f"utility {quote(name)}", message)
        for name in nodes:
            if (base := parse_copy(name, nodes).base) != name:
                message = f"in a dynamic model, this means {quote(base)} in one slice; rename it"
                faults.add("duplicate", f"variable {quote(name)}", message)
        faults.raise_any()
        timing = Timing(slices, cast(Any, static), start or {}, cast(Any, discount or {}))
        timing = check_timing(timing, nodes, sums)
        taken = [d for d in parent_names(decisions) if parse_copy(d, nodes).base == d]
        keys = [*dict.fromkeys([*self.variables, *given, *arcs])]
        for name, t in self._graph(nodes, keys, arcs, timing).lacking():
            own = Copy(name, at=t).name
            if own not in keys and (name in taken or tables is None):  # it has what there is
                graph = self._graph(nodes, keys, arcs, timing)
                arcs[own] = [u.name for u in graph.parents[name] if graph.is_there(u, t)]
        keys = [*dict.fromkeys([*keys, *arcs])]
        keys.sort(key=lambda key: self._place(parse_copy(key, nodes), nodes))
        mentioned = [u for names in arcs.values() for u in parent_names(names)]
        mentioned += [u for term in terms for u in term.parents]
        mentioned += [u for table in given.values() for u in _named_in(table)]
        every = self.variables.with_copies([*keys, *mentioned])
        roots = {n: np.full(len(v.states), 1 / len(v.states)) for n, v in every.items()}
        network = make_network(
            every,
            None if tables is None else {n: p for n, p in roots.items() if n not in keys} | given,
            parents=arcs,
            counts=counts,
            decisions=[k for d in taken for k in keys if parse_copy(k, nodes).base == d or k == d]
            + [d for d in taken if d not in keys],
            utilities=terms,
            constants=details.get("constants"),
        )
        defined = {key: network.parents(key) for key in (*keys, *network.utilities)}
        template = Template(nodes, defined, timing)
        template.check(sums, faults)
        if details.get("elimination_order") or details.get("discriminative"):
            message = "a dynamic network has no elimination order, and is not discriminative"
            faults.add("bad-time", "slices", message)
        self._set(kind=network.kind, template=template, _network=network, **timing._asdict())
        self._set(
            tables=FrozenDict({key: network.tables[key] for key in keys if key in network.tables}),
            decisions=tuple(taken),
            utilities=network.utilities,
            _parents={key: defined[key] for key in keys},
            _order=tuple(name for name in network.topological_order if name in self.variables),
        )
        self._set_details(details, faults)
        faults.raise_any()

    @staticmethod
    def _place(copy: Copy, nodes: list[str]) -> tuple[int, float]:
        return nodes.index(
            copy.base
        ) if copy.base in nodes else 0, np.inf if copy.at is None else copy.at

    @staticmethod
    def _graph(nodes: list[str], keys: list[str], arcs: dict[str, Any], timing: Timing) -> Template:
        parents = {key: parent_names(arcs.get(key)) for key in (*nodes, *keys)}
        return Template(nodes, parents, timing)

    def _set_details(self, details: Details, faults: Faults) -> None:
        super()._set_details(details, faults)
        for cached in ("_for_questions", "_untied"):
            vars(self).pop(cached, None)

    @cached_property
    def unrolling(self) -> Unrolling:
        return Unrolling(self.template, self.slices)

    @cached_property
    def _untied(self) -> Network:
        return unroll(self, self.unrolling, keeps_counts=False)

    @cached_property
    def _for_questions(self) -> Network:
        return unroll(self, self.unrolling, keeps_counts=True)

    def _unrolled(self) -> Model:
        return self._for_questions

    def _series(self) -> dict[str, dict[int, str]]:
        return {
            name: {
                t: self.unrolling.name(name, t)
                for t in range(self.template.start(name), self.slices)
            }
            for name in self.variables
            if name not in self.static
        }

    def _ties(self) -> dict[str, str]:
        return {each.name: each.definition for each in self.unrolling}

    def unroll(self, slices: int | None = None) -> Network:
        """Write out every slice, as an ordinary network whose tables are no longer tied.

        Parameters
        ----------
        slices : int, optional
            How many. By default, the model's own number.

        Returns
        -------
        BayesNet or InfluenceDiagram

        Examples
        --------
        >>> import pgmio
        >>> pgmio.load("samples/umbrella.xdsl").unroll(5).parents("rain_4")
        ('rain_3',)
        """
        return (self if slices is None else self.replace(slices=slices))._untied

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """The arcs that repeat, and those among static variables, as (parent, child)."""
        return [(parent, name) for name in self.variables for parent in self._parents[name]]

    def _node_name(self, name: Any) -> str:
        """A slice without a table of its own has the usual one."""
        text = VariablesByName.to_name(name)
        if text in self.template.parents:
            return str(text)
        return super()._node_name(parse_copy(text, self.template.nodes).base)

    parents = _or_unrolled(Network.parents)
    table = _or_unrolled(Network.table)
    with_variable = _or_unrolled(Network.with_variable)
    children = _of_unrolled(Network.children)
    ancestors = _of_unrolled(Network.ancestors)
    markov_blanket = _of_unrolled(Network.markov_blanket)
    independent = _of_unrolled(Network.independent)
    reverse_arc = _of_unrolled(Network.reverse_arc)
    with_policy = _of_unrolled(Network.with_policy)

    def _copy_with(self, variable: Variable, parents: Any, p: Any, counts: Any) -> Self:
        """New lags get uniform tables in the slices that come too early for them."""
        name, arguments = variable.name, self._arguments()
        names = self._parents.get(name, ()) if parents is None else parent_names(parents)
        arguments["variables"][name] = variable
        uniform = self.replace(
            **arguments
            | {"tables": None, "counts": None, "parents": {**self._parents, name: names}}
        )
        for key in uniform.tables.keys() - self.tables.keys():
            arguments["tables"][key] = uniform.tables[key].p
        arguments["tables"][name] = uniform.tables[name].p if p is None else p
        arguments["counts"][name] = counts
        return self.replace(**arguments | {"parents": uniform._parents})

    def _check_moved_cuts(self, old: Any, new: Variable, has_table: bool) -> None:
        if None not in (old.variable.cuts, new.cuts) and old.variable.cuts != new.cuts:
            message = "its tables in every slice are those of the old bins; make a new model"
            raise OptionError(message, f"variable {quote(new.name)}", "moved-cuts")

    def _named_parents(self, name: str, given: Any) -> Sequence[str]:
        every = self.variables.with_copies(_named_in(given))
        return [u for u in _named_in(given) if u in every and u != name]

    @_or_unrolled
    @wraps(Network.with_table)
    def with_table(
        self, name: str, *, p: Any = None, parents: Sequence[str] | None = None, counts: Any = None
    ) -> Self:
        copy = parse_copy(VariablesByName.to_name(name), self.template.nodes)
        if copy.name in self.template.parents or copy.name == copy.base:
            return super().with_table(name, p=p, parents=parents, counts=counts)
        parents = self.parents(copy.base) if parents is None else parents
        if copy.base in self.utilities:
            return cast(Self, self.with_utility(copy.name, parents, p))
        if copy.base in self.decisions:
            return self.replace(parents={**self._parents, copy.name: parents})
        return self._copy_with(self.variables[copy.name], parents, p, counts)

    @_or_unrolled
    @wraps(Network.with_row)
    def with_row(self, name: str, given: Any, p: Any) -> Self:
        model = self
        if (usual := self._node_name(name)) != VariablesByName.to_name(name):
            table = self.table(usual)
            numbers = table.u if usual in self.utilities else table.p
            model = cast(Any, self).with_table(name, p=numbers)
        return model._from(model._network.with_row(name, given, p))

    @_or_unrolled
    @wraps(Network.with_states)
    def with_states(self, name: str, states: Iterable[object] | Mapping[Any, Any]) -> Self:
        network, name = self._network, self.variables[name].name
        states = states if isinstance(states, Mapping) else list(states)
        if isinstance(states, Mapping) and any(len(parent_names(x)) > 1 for x in states.values()):
            raise self._needs_unrolling(name, "merging its states")
        for key in self._copies_of(name):
            network = network.with_states(key, states)
        return self._from(network)

    @_or_unrolled
    @wraps(Network.without_variable)
    def without_variable(self, name: str) -> Self:
        name = VariablesByName.to_name(name)
        gone = [name] if self._node_name(name) not in self.template.nodes else self._copies_of(name)
        users = {k for k, us in self.template.parents.items() if name in (u.base for u in us)}
        if users := users - {*gone}:
            raise self._needs_unrolling(name, f"summing it out of {listing(sorted(users))}")
        arguments = self._arguments()
        for key in ("variables", "tables", "parents", "counts", "utilities"):
            arguments[key] = {k: x for k, x in arguments[key].items() if k not in gone}
        timing = self.template.timing.renamed({n: n for n in self.template.nodes if n != name})
        arguments |= {"decisions": [d for d in self.decisions if d != name], **timing._asdict()}
        return self._rebuild(arguments | ({"target": None} if self.target == name else {}))

    @_or_unrolled
    @wraps(Network.with_decision)
    def with_decision(
        self,
        name: str,
        options: Iterable[object] | None = None,
        *,
        parents: Sequence[str] = (),
        before: str | None = None,
    ) -> Network:
        name, arguments = VariablesByName.to_name(name), self._arguments()
        decided = self._network.with_decision(name, options, before=before)
        for key in ("tables", "parents", "counts"):
            arguments[key] = {
                k: x for k, x in arguments[key].items() if k not in self._copies_of(name)
            }
        arguments["variables"][name], arguments["parents"][name] = decided.variables[name], parents
        return self._rebuild(arguments | {"decisions": decided.decisions})

    with_utility = _or_unrolled(Network.with_utility)

    def _rebuild_as_diagram(self, arguments: dict[str, Any]) -> Network:
        return self._rebuild(arguments)

    def _copies_of(self, name: str) -> list[str]:
        every = (*self._network.variables, *self.utilities)
        if (base := parse_copy(name, self.template.nodes).base) != name:
            message = f"is a slice of {quote(base)}, and this edit is for all its slices at once"
            raise OptionError(message, f"variable {quote(name)}")
        return [key for key in every if parse_copy(key, self.template.nodes).base == name]

    def _needs_unrolling(self, name: str, edit: str) -> OptionError:
        message = f"{edit} would join all the slices; edit the network that `unroll()` gives"
        return OptionError(message, f"variable {quote(name)}")

    def _from(self, network: Network) -> Self:
        """With the variables and numbers of an edited `_network`."""
        edited = network._arguments()
        arguments = {k: {n: edited[k][n] for n in self.tables} for k in ("tables", "counts")}
        arguments["variables"] = {name: network.variables[name] for name in self.variables}
        return self._rebuild(self._arguments() | arguments | {"utilities": network.utilities})

    def _arguments(self) -> dict[str, Any]:
        more = {"decisions": self.decisions, "utilities": dict(self.utilities)}
        return super()._arguments() | more | self.template.timing._asdict()

    def rename(self, variables: Mapping[str, str] | None = None, *, states: Any = None) -> Self:
        renamed = super().rename(variables, states=states)
        if not (variables and renamed.provenance):
            return renamed
        bases = dict(zip(self.template.nodes, renamed.template.nodes, strict=True))
        copies = rename_copies(bases, self._network.variables.keys() - bases.keys())
        return renamed.replace(provenance=records.after_renaming(renamed.provenance, copies, {}))

    def _rename_arguments(
        self, names: Mapping[str, str], states: Mapping[str, Variable]
    ) -> dict[str, Any]:
        bases = {name: names[name] for name in self.template.nodes}
        names = rename_copies(bases, (*self._network.variables, *self.utilities))
        arguments = self._arguments()
        found: dict[str, Any] = {
            key: {names[name]: x for name, x in arguments[key].items()}
            for key in ("tables", "counts")
        }
        found["parents"] = {names[n]: [*map(names.get, us)] for n, us in self._parents.items()}
        found["decisions"] = [*map(names.get, self.decisions)]
        found["utilities"] = [
            dataclasses.replace(u, name=names[u.name], parents=[names[p] for p in u.parents])
            for u in self.utilities.values()
        ]
        return found | self.template.timing.renamed(bases)._asdict()

    def _arrays(self, name: str) -> list[Any]:
        keys = name, *self.template.own[name].values()
        return [rows for key in keys for rows in Network._arrays(self, key)]

    def _version(self) -> int:
        return 3

    def _body(self) -> dict[str, Any]:
        discount = {name: shortest(rate) for name, rate in self.discount.items()}
        timing = {"static": [*self.static], "start": {**self.start}, "discount": discount}
        body = {"slices": self.slices, **{k: x for k, x in timing.items() if x}, **super()._body()}
        if self.decisions or self.utilities:
            taken = self._network.decisions
            body["decisions"] = [{"variable": d, "parents": [*self._parents[d]]} for d in taken]
            body["utilities"] = [*map(utility_entry, self.utilities.values())]
        return body


def _named_in(table: Any) -> Sequence[str]:
    """All that a formula or a noisy-MAX may mean as a parent."""
    if isinstance(table, str):
        return names_in(table) if "(" in table else ()
    return table.named_parents(ANY_NAME) if isinstance(table, Cpd) else ()


def template_network(model: DynamicNetwork) -> Network:
    """An ordinary network of the definitions, in which a lagged parent is a uniform root."""
    return model._network.replace(**details_of(model))
