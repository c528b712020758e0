"""Sorts a call's keywords into the option classes that declare them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from pgmio.core.errors import OptionError
from pgmio.core.text import quote, suggestion


def as_options(keywords: Mapping[str, Any], *classes: Any) -> list[Any]:
    """An instance of each dataclass. A keyword that none of them has is an error."""
    owners = {field.name: kind for kind in classes for field in fields(kind)}
    for name in keywords:
        if name not in owners:
            raise OptionError(f"unknown option {quote(name)}; {suggestion(name, owners)}")
    given = {name: value for name, value in keywords.items() if value is not None}
    return [kind(**{k: v for k, v in given.items() if owners[k] is kind}) for kind in classes]
