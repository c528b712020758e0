"""Text from bytes, for the formats that declare no encoding."""

import codecs

from pgmio.core import events

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes) -> tuple[str, bool]:
    """The text with plain line ends, and whether its encoding had to be guessed."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        text, guessed = data.decode(encoding), False
    except UnicodeDecodeError:
        fallback = "cp1252" if encoding == "utf-8-sig" else encoding
        text, guessed = data.removeprefix(codecs.BOM_UTF8).decode(fallback, "replace"), True
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.rstrip("\x1a"), guessed  # DOS editors end a file with Ctrl-Z


def warn_of_guess(text: str) -> None:
    """Report a guessed encoding, if any of the text that matters depends on it."""
    if not text.isascii():
        message = "not UTF-8, so read as Windows-1252; if names look wrong, save the file as UTF-8"
        events.warn("guessed", "", message)
