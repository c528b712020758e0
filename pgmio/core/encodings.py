"""From bytes to text: the one place that guesses an encoding."""

import codecs
import re

from pgmio.core.text import quote

WESTERN = "cp1252"
_UTFS = ["utf_8", "utf_16", "utf_16_be", "utf_16_le", "utf_32", "utf_32_be", "utf_32_le"]


def guess_encoding(sample: bytes) -> str | None:
    """One of the UTFs, or Windows-1252; or None if it is none of them. The sample is whole text."""
    has_nulls = b"\0" in sample  # as each line end has in UTF-16 and UTF-32
    if not has_nulls and sample.decode(errors="ignore").encode() == sample:
        return "utf-8"
    from charset_normalizer import from_bytes

    # Among all code pages, a short sample is often taken for the wrong one. And tables are full of
    # signs, so no text is too odd.
    best = from_bytes(sample, cp_isolation=[*_UTFS * has_nulls, WESTERN], threshold=100).best()
    return None if best is None else codecs.lookup(best.encoding).name


def western_warning(text: str, way_out: str) -> str:
    """No detector tells one code page from another on a short text, so a person must look."""
    word = re.search(r"[^\W\d]{0,20}[^\0-\x7f][^\s,;|\"']{0,20}", text)
    example = f", which gives {quote(word[0])}" if word else ""
    return f"not Unicode, so read as Windows-1252{example}; if that is wrong, {way_out}"
