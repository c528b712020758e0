"""Round-trip verification: written bytes are read back and compared with the model."""

from collections import defaultdict

import numpy as np

from pgmio.converters.model_conversion import as_network
from pgmio.converters.registry import Format
from pgmio.core import events
from pgmio.core.errors import FormatError, Notice, PgmioError, TooLargeError
from pgmio.core.text import listing, quote
from pgmio.model import BayesNet, Model
from pgmio.model.base import details_of

_WORDS = {
    "name": "names",
    "states": "state names",
    "label": "labels",
    "description": "descriptions",
    "position": "positions",
    "range": "ranges",
    "latent": "latent marks",
    "missing": "missing-state marks",
}


def write(model: Model, format: Format, **options: object) -> tuple[bytes, list[Notice]]:
    """The file's bytes, and a notice for everything that the format changes or loses."""
    with events.collecting() as losses:
        if model.kind not in format.kinds:
            model = as_network(model)
        data = format.write(model, **options)
    if format.reads:
        try:
            with events.collecting():
                back = format.read(data)
        except TooLargeError:
            raise
        except PgmioError as error:
            raise _round_trip_error(format, str(error)) from None
        losses += _find_losses(model, back, format)
    return data, losses


def _round_trip_error(format: Format, cause: str) -> FormatError:
    message = (
        f"as {format.title} this model does not read back the same ({cause}), so nothing was "
        "written; this is a fault in pgmio: please report it, and use another format meanwhile"
    )
    return FormatError(message, code="read-back")


def _find_losses(model: Model, back: Model, format: Format) -> list[Notice]:
    """What the round trip lost. Variables are matched by position, as UAI has no names."""
    if not (isinstance(model, BayesNet) and isinstance(back, BayesNet)):
        if model != back:
            raise _round_trip_error(format, "the graphs differ")
        return []
    if len(model.variables) != len(back.variables):
        raise _round_trip_error(format, "the variables differ")
    read_names = dict(zip(model.variables, back.variables, strict=True))
    lost: dict[str, list[str]] = defaultdict(list)
    for name, read_name in read_names.items():
        table, other = model.table(name), back.table(read_name)
        parents = tuple(read_names[parent] for parent in model.parents(name))
        if parents != back.parents(read_name) or not np.array_equal(table.p, other.p):
            raise _round_trip_error(format, f"the table of {quote(name)} differs")
        fields = other.variable.to_dict()
        for key, value in table.variable.to_dict().items():
            if fields.get(key) != value:
                lost[key].append(name)
        if table.counts is not None and (
            other.counts is None or not np.array_equal(table.counts, other.counts, equal_nan=True)
        ):
            lost["counts"].append(name)
    parts = [
        f"the {_WORDS.get(key, key.replace('_', ' '))} of {listing(names, 3)}"
        for key, names in lost.items()
    ]
    lost_details = [k for k, v in details_of(model).items() if v not in (None, getattr(back, k))]
    if lost_details:
        parts.append(f"the model's {', '.join(key.replace('_', ' ') for key in lost_details)}")
    return [Notice("dropped", "", f"{format.title} has no place for {part}") for part in parts]
