"""Checking options. A dataclass's field names are keywords in Python and, with dashes, flags."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, NoReturn

from pgmio.core.errors import OptionError
from pgmio.core.text import listing, quote

Check = Callable[[Any, str], Any]  # from a value and its flag to the value's regular form


@dataclass(frozen=True)
class Options:
    def _check(self, **checks: Check) -> None:
        """Replace each field that was given by its checked and regular form."""
        for name, check in checks.items():
            value = getattr(self, name)
            if value is not None:
                object.__setattr__(self, name, check(value, flag(name)))

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def refuse(wanted: str, value: object, where: str) -> NoReturn:
    raise OptionError(f"must be {wanted}, not {quote(value)}", where)


def one_of(choices: tuple[str, ...]) -> Callable[[Any, str], str]:
    def check(value: Any, where: str) -> str:
        if not isinstance(value, str) or value not in choices:
            refuse(f"one of {listing(choices)}", value, where)
        return value

    return check


def whole_number(least: int) -> Callable[[Any, str], int]:
    def check(value: Any, where: str) -> int:
        if isinstance(value, str) and value.strip().isdecimal() and len(value) < 100:
            value = int(value)
        whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if isinstance(value, bool) or not whole or not least <= value < 2**63:
            refuse(f"a whole number, at least {least}", value, where)
        return int(value)

    return check


def number(least: float, most: float = math.inf) -> Callable[[Any, str], float]:
    def check(value: Any, where: str) -> float:
        if not isinstance(value, Real) or not least <= float(value) <= min(most, 1e300):
            upper = f" and at most {most}" if most < math.inf else ""
            refuse(f"a number, at least {least}{upper}", value, where)
        return float(value)

    return check
