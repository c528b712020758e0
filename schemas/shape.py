"""Checks a document against the published JSON Schema, a whole column of values at a time.

The jsonschema package visits each number alone, which takes seconds on a large network. Here all
the values that one subschema governs (every `p` of every row, say) are checked in one step. Only
the keywords that our schema uses are known, and the tests hold the result to jsonschema's.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pgmio.core.text import listing, quote, suggestion

Place = tuple[str | int, ...]
Schema = dict[str, Any]
Places = Callable[[], list[Place]]  # computed only if there is a fault to report

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "an object"),
    "array": ((list,), "a list"),
    "string": ((str,), "text"),
    "number": ((int, float), "a number"),
    "integer": ((int,), "a whole number"),
    "boolean": ((bool,), "true or false"),
    "null": ((type(None),), "null"),
}


class Misfit(NamedTuple):
    """A value that breaks the schema. An unknown key leaves what is around it usable."""

    place: Place
    code: str
    message: str


@cache
def published_schema() -> Schema:
    schema: Schema = json.loads((Path(__file__).parent / "v1/model.schema.json").read_bytes())
    return schema


def misfits(document: object) -> list[Misfit]:
    return list(_check(published_schema(), [document], lambda: [()]))


def _check(schema: Schema | bool, values: list[Any], places: Places) -> Iterator[Misfit]:
    if isinstance(schema, bool):
        for place in [] if schema else places():
            yield Misfit(place, "unknown-key", "does not belong in a model of this kind")
        return
    if "$ref" in schema:
        schema = published_schema()["$defs"][schema["$ref"].rpartition("/")[2]]
        assert not isinstance(schema, bool)
    places, types = cache(places), set(map(type, values))
    for code, message, wrong in _rules(schema, values, types):
        for i in wrong:
            yield Misfit(places()[i], code, f"{message}, not {_shown(values[i])}")
    for kind, check in ((dict, _check_objects), (list, _check_lists)):
        if types == {kind}:
            yield from check(schema, values, places)
        elif kind in types:
            yield from _check_some(check, schema, values, places, kind)
    if "if" in schema:
        for value, place in zip(values, places(), strict=True):
            fits = not any(_check(schema["if"], [value], lambda: [()]))
            yield from _check(schema["then" if fits else "else"], [value], [place].copy)


def _check_some(
    check: Callable[[Schema, list[Any], Places], Iterator[Misfit]],
    schema: Schema,
    values: list[Any],
    places: Places,
    kind: type,
) -> Iterator[Misfit]:
    chosen = [i for i, value in enumerate(values) if type(value) is kind]
    return check(schema, [values[i] for i in chosen], cache(lambda: [places()[i] for i in chosen]))


def _rules(
    schema: Schema, values: list[Any], types: set[type]
) -> Iterator[tuple[str, str, list[int]]]:
    """For each keyword that judges a value alone: a code, what it asks, and who fails it."""

    def failing(test: Callable[[Any], object], *kinds: type) -> list[int]:
        return [i for i, v in enumerate(values) if (not kinds or type(v) in kinds) and test(v)]

    if "type" in schema:
        names = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        allowed = {kind for name in names for kind in _TYPES[name][0]}
        if not types <= allowed:
            wrong = failing(lambda v: type(v) not in allowed and not _is_whole(v, names))
            yield "wrong-type", f"must be {' or '.join(_TYPES[name][1] for name in names)}", wrong
    if "enum" in schema:
        choices = schema["enum"]
        yield "bad-value", f"must be one of {listing(choices)}", failing(lambda v: v not in choices)
    if "minimum" in schema:
        least = schema["minimum"]
        if not types <= {int, float} or not min(values, default=least) >= least:
            yield (
                "bad-number",
                f"must be at least {least}",
                failing(lambda v: v < least, int, float),
            )
    if "minItems" in schema or "maxItems" in schema:
        low, high = schema.get("minItems", 0), schema.get("maxItems", float("inf"))
        wanted = f"must have {'exactly' if low == high else 'at least'} {low} in its list"
        yield "wrong-length", wanted, failing(lambda v: not low <= len(v) <= high, list)
    if str in types:
        texts = set(values) if types == {str} else {v for v in values if type(v) is str}
        if schema.get("minLength") and "" in texts:
            yield "bad-name", "must be a name", failing(lambda v: not v, str)
        if "not" in schema and any(
            map(found := re.compile(schema["not"]["pattern"]).search, texts)
        ):
            yield "bad-name", f"must be text without {schema['not']['title']}", failing(found, str)


def _is_whole(value: object, names: list[str]) -> bool:
    return "integer" in names and type(value) is float and value.is_integer()


def _check_lists(schema: Schema, lists: list[Any], places: Places) -> Iterator[Misfit]:
    def item_places() -> list[Place]:
        return [
            (*at, i) for at, items in zip(places(), lists, strict=True) for i in range(len(items))
        ]

    if "items" in schema:
        yield from _check(schema["items"], list(chain.from_iterable(lists)), item_places)


def _check_objects(schema: Schema, objects: list[Any], places: Places) -> Iterator[Misfit]:
    known, others = schema.get("properties", {}), schema.get("additionalProperties", True)
    for key in dict.fromkeys(chain(schema.get("required", ()), chain.from_iterable(objects))):
        values = [entry[key] for entry in objects if key in entry]

        def key_places(key: str = key) -> list[Place]:
            return [(*at, key) for at, entry in zip(places(), objects, strict=True) if key in entry]

        if len(values) < len(objects) and key in schema.get("required", ()):
            for at, entry in zip(places(), objects, strict=True):
                if key not in entry:
                    yield Misfit((*at, key), "missing-key", "is required, and absent")
        if key not in known and others is False:
            for place in key_places():
                yield Misfit(place, "unknown-key", f"unknown key; {suggestion(key, known)}")
        elif values and known.get(key, others) is not True:
            yield from _check(known.get(key, others), values, key_places)


def _shown(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return json.dumps(value)
    return "an object" if isinstance(value, dict) else quote(value)
