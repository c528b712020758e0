"""Prior knowledge about arcs, checked and turned into the rules of a search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmio.core import limits
from pgmio.core.errors import OptionError
from pgmio.core.text import listing, plural, quote, unknown
from pgmio.engines.learning.options import CLASSIFIER_SEARCHES, Arc, LearnOptions
from pgmio.model import Variable
from pgmio.model.checks import Faults
from pgmio.model.table import table_shape

FORBIDDEN, ALLOWED, REQUIRED = range(3)
MOST_PARENTS = 40

_MOST_PARENTS_BY_SEARCH = {"tree": 1, "naive": 1, "tan": 2}
_HGC_PARENTS = 2  # the class, and one attribute


class Rules(NamedTuple):
    """arcs: child x parent; FORBIDDEN, ALLOWED or REQUIRED. most_cells: of one table."""

    arcs: NDArray[np.int8]
    most_parents: int
    most_cells: float


def rules_for(variables: Sequence[Variable], options: LearnOptions) -> Rules:
    """Constraints that contradict each other are an error that names both."""
    names = [variable.name for variable in variables]
    index = {name: v for v, name in enumerate(names)}

    def find(name: str, where: str) -> int:
        if name not in index:
            raise unknown("variable", name, names, where)
        return index[name]

    # Each ban is (who says so, children, parents).
    bans: list[tuple[str, list[int], list[int]]] = []
    for a, b in options.forbid or ():
        bans.append(("--forbid", [find(b, "--forbid")], [find(a, "--forbid")]))
    earlier: list[int] = []
    for tier in options.tiers or ():
        members = [find(name, "--tiers") for name in tier]
        if twice := [names[v] for v in members if v in earlier]:
            raise OptionError(f"{listing(twice)} cannot be in two tiers", "--tiers")
        bans.append(("--tiers", earlier.copy(), members))
        earlier += members
    required = [
        ("--require", find(a, "--require"), find(b, "--require")) for a, b in options.require or ()
    ]
    search = f"--search {options.search}"
    if options.search in CLASSIFIER_SEARCHES:
        target = find(options.target or "", "--target")
        bans.append((search, [target], list(index.values())))
        required += [(search, target, v) for v in index.values() if v != target]

    arcs = np.full((len(names), len(names)), ALLOWED, np.int8)
    constant = [v for v, variable in enumerate(variables) if len(variable.states) == 1]
    arcs[constant] = arcs[:, constant] = FORBIDDEN  # such an arc could say nothing
    np.fill_diagonal(arcs, FORBIDDEN)
    for source, children, parents in bans:
        arcs[np.ix_(children, parents)] = FORBIDDEN
        for other, parent, child in required:
            if child in children and parent in parents:
                arc = _arc_text((names[parent], names[child]))
                raise OptionError(f"{other} needs the arc {arc}, which {source} rules out")
    for _, parent, child in required:
        arcs[child, parent] = REQUIRED
    rules = Rules(
        arcs, _most_parents(options), float(min(options.budget, limits.TABLE_CELLS.value))
    )
    _check_required(variables, rules, search if options.max_parents is None else "--max-parents")
    return rules


def required_parents(rules: Rules) -> list[list[int]]:
    return [np.flatnonzero(own == REQUIRED).tolist() for own in rules.arcs]


def _most_parents(options: LearnOptions) -> int:
    default = _HGC_PARENTS if options.search == "hgc" else MOST_PARENTS
    asked = default if options.max_parents is None else options.max_parents
    return min(asked, _MOST_PARENTS_BY_SEARCH.get(options.search or "", MOST_PARENTS))


def _arc_text(arc: Arc) -> str:
    return " -> ".join(map(quote, arc))


def _check_required(variables: Sequence[Variable], rules: Rules, limiter: str) -> None:
    parents = {
        v: [variables[u] for u in own]
        for v, own in zip(variables, required_parents(rules), strict=True)
    }
    faults = Faults()
    faults.acyclic({v.name: tuple(u.name for u in own) for v, own in parents.items()})
    if faults:
        raise OptionError(faults[0].message, "--require")
    for variable, own in parents.items():
        table_shape(variable, own)
        if len(own) > rules.most_parents:
            needs = f"{quote(variable.name)} is required to have {plural(len(own), 'parent')}"
            raise OptionError(f"{needs}, but {limiter} allows {rules.most_parents}")
