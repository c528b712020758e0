"""From a table, and any model or graph that comes with it, to the rows that a learner takes."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmio.api.batches import Pass
from pgmio.api.structure import Structure
from pgmio.api.tables import open_table
from pgmio.core import events
from pgmio.core.errors import OptionError
from pgmio.core.text import listing, quote, suggestion, unknown
from pgmio.data.dataset import Dataset
from pgmio.data.encoding.encoder import Encoder, no_shared_column
from pgmio.data.encoding.matching import match_names
from pgmio.data.options import ColumnOptions
from pgmio.data.preparing.prepare import Prepared
from pgmio.data.preparing.settling import Wishes, wishes_by_column
from pgmio.data.source import TableSource
from pgmio.model import Variable

if TYPE_CHECKING:
    from pgmio.api.cluster.connection import Cluster

_HIDDEN_STATES = ("h1", "h2")


def prepare_for_structure(
    prepare: Callable[..., Prepared],
    source: TableSource,
    columns: ColumnOptions,
    structure: Structure,
    cluster: "Cluster | None" = None,
) -> tuple[Prepared, dict[str, tuple[str, ...]]]:
    """The rows, and the graph under their names for it. A variable with no column is hidden."""
    found = match_names(structure.parents, source.names)
    if not found:
        raise no_shared_column(
            [Variable(name, _HIDDEN_STATES) for name in structure.parents], source.names
        )
    wishes = wishes_by_column(columns, source.names)
    dropped = [name for name, column in found.items() if "drop" in wishes[column].own]
    found = {name: column for name, column in found.items() if name not in dropped}
    hidden = [name for name in structure.parents if name not in found]
    if structure.variables:
        rows = Pass(source, Encoder(structure.variables, source.read, dropped), 1, cluster)
        afresh = [
            variable.name
            for variable in structure.variables
            if variable.name in found and _overrules(wishes[found[variable.name]], variable)
        ]
        prepared, names = _for_model(prepare, rows, columns, hidden, afresh), {}
    else:
        names = {name: source.names[column] for name, column in found.items()}
        states = dict(columns.states or {})
        known = [Variable(name, states.pop(name, _HIDDEN_STATES), latent=True) for name in hidden]
        for name in hidden:
            if not any(name in own for own in structure.parents.values()):
                if name in dropped:
                    raise OptionError(
                        f"names {quote(name)}, which --drop leaves out", "--structure"
                    )
                raise unknown("column", name, source.names, "--structure")
        columns = replace(columns, states=states, keep=(*columns.keep, *names.values()))
        prepared = prepare(columns, known=known)
    for name in (v.name for v in prepared.dataset.variables if v.name in hidden):
        if not any(v.name == name and v.latent for v in structure.variables):
            near = suggestion(name, source.names)
            advice = f" ({near})" if near.startswith("did you mean") and name not in dropped else ""
            events.warn(
                "hidden-variable",
                "--structure",
                f"{quote(name)} has no column, so it is fitted as hidden{advice}",
            )
    parents = {
        names.get(v, v): tuple(names.get(u, u) for u in own) for v, own in structure.parents.items()
    }
    return prepared, parents


def _overrules(wishes: Wishes, variable: Variable) -> bool:
    """Whether the column options ask for other states than a given model's."""
    if wishes.own.keys() - {"keep", "missing"}:
        return True
    if variable.cuts is not None and any(map(wishes.get, ("bins", "binning", "categorical"))):
        return True
    return bool(wishes.get("missing") == ("state" if variable.missing is None else "unobserved"))


def _for_model(
    prepare: Callable[..., Prepared],
    rows: Pass,
    columns: ColumnOptions,
    hidden: list[str],
    afresh: list[str],
) -> Prepared:
    """The model's states and cuts are kept, but for `afresh` and columns that they do not cover."""
    list(rows.map(_nothing, None))
    variables = rows.encoder.variables
    unfit = [name for name in rows.encoder.with_unseen_cells if name not in afresh]
    if unfit:
        message = f"the table has other values for {listing(unfit)}, so their states come from it"
        events.warn("other-states", "--structure", message)
    unfit += afresh
    known = [
        v.replace(latent=True) if v.name in hidden else v for v in variables if v.name not in unfit
    ]
    return prepare(
        replace(columns, keep=(*columns.keep, *unfit)),
        known=known,
        only=unfit,
    )


def _nothing(*_: object) -> None:
    """For a pass whose findings are all that is wanted."""


def coded_like(table: Any, data: Dataset, like: TableSource, threads: int) -> Dataset:
    """Another table with the same variables, such as held-out rows."""
    source = open_table(table, like.read, threads, borrowed=True)
    encoder = Encoder(data.variables, like.read)
    chunks = list(source)
    with events.about(source.place):
        parts = [encoder.encode(chunk, threads) for chunk in chunks]
        encoder.finish()
    codes, weights = np.hstack([p.codes for p in parts]), np.concatenate([p.weights for p in parts])
    return Dataset(data.variables, codes, weights).take(np.flatnonzero(weights))
