"""The one step that makes names legal in a format, and keeps them distinct."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Signs that carry a name's meaning are spelled out, so that "<5" and ">5" stay recognisable.
_SPELLED = {
    r"<=|≤": "_le_",
    r">=|≥": "_ge_",
    r"<": "_lt_",
    r">": "_gt_",
    r"\+": "_plus_",
    r"%": "_pct_",
    r"(?<![^\s.(\[,])-(?=\d|$)": "_minus_",
    r"^\.\.(?!\.)": "below_",
    r"(?<!\.)\.\.$": "_up",
    r"\.\.": "_to_",
    r"ß": "ss",
}


class Naming(NamedTuple):
    """What a format, and the programs that read it, accept as a name.

    legal: a pattern for whole names. It must accept a letter followed by letters, digits and "_".
    prefix: goes before a name that would otherwise start badly, or be a keyword.
    """

    legal: str = r"[A-Za-z][A-Za-z0-9_]*"
    prefix: str = "x"
    reserved: frozenset[str] = frozenset()
    longest: int = 1_000_000

    def allows(self, name: str) -> bool:
        fits = len(name) <= self.longest and name not in self.reserved
        return fits and re.fullmatch(self.legal, name) is not None

    def apply(self, names: Sequence[str]) -> list[str]:
        """Legal, distinct names. One that is legal already never changes."""
        kept = [self.allows(name) for name in names]
        taken = {name for name, keep in zip(names, kept, strict=True) if keep}
        tried: dict[str, int] = {}
        made = []
        for name, keep in zip(names, kept, strict=True):
            if not keep:
                stem = name = self._mended(name)
                while name in taken:
                    tried[stem] = tried.get(stem, 1) + 1
                    ending = f"_{tried[stem]}"
                    name = stem[: self.longest - len(ending)] + ending
                taken.add(name)
            made.append(name)
        return made

    def _mended(self, name: str) -> str:
        if self.allows(name.strip()):
            return name.strip()
        for sign, word in _SPELLED.items():
            name = re.sub(sign, word, name)
        plain = "".join(map(_ascii, unicodedata.normalize("NFKD", name)))
        stem = re.sub("[^A-Za-z0-9]+", "_", plain).strip("_")[: self.longest]
        if self.allows(stem) and self.allows(f"{stem[: self.longest - 2]}_2"):
            return stem
        return f"{self.prefix}_{stem}".rstrip("_")[: self.longest]


def _ascii(character: str) -> str:
    if character.isascii():
        return character
    if unicodedata.combining(character):
        return ""
    return f"u{ord(character):04X}" if character.isalnum() else "_"


def unused(name: str, taken: Iterable[str]) -> str:
    """`name`, with a number after it if it is taken."""
    names = taken if isinstance(taken, set | dict) else set(taken)
    candidate, number = name, 1
    while candidate in names:
        number += 1
        candidate = f"{name}_{number}"
    return candidate
