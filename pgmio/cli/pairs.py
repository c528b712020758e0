"""Flags that take two values and can be repeated, which typer cannot declare.

The two are joined before parsing, by a character that no argument can hold.
"""

from collections.abc import Iterator, Sequence

from pgmio.core.errors import OptionError

_FLAGS = ("--require", "--forbid")
_JOINT = "\0"


def join_pairs(arguments: Sequence[str]) -> Iterator[str]:
    rest = list(arguments)
    while rest:
        yield (argument := rest.pop(0))
        if argument in _FLAGS and len(rest) > 1 and not rest[1].startswith("--"):
            yield rest.pop(0) + _JOINT + rest.pop(0)


def split_pair(text: str, flag: str) -> list[str]:
    if _JOINT not in text:
        raise OptionError(f"takes two names, as in `{flag} cause effect`", flag)
    return text.split(_JOINT)
