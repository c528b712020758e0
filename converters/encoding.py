"""Text from bytes, for the formats that declare no encoding."""

from pgmio.core import events
from pgmio.core.encodings import WESTERN, guess_encoding, western_warning


def decode(data: bytes) -> tuple[str, bool]:
    """The text with plain line ends, and whether it is in a code page that had to be guessed."""
    encoding = guess_encoding(data) or WESTERN
    text = data.decode(encoding, "replace").removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.rstrip("\x1a"), encoding == WESTERN  # DOS editors end a file with Ctrl-Z


def warn_of_guess(text: str) -> None:
    """Report a guessed encoding, if any of the text that matters depends on it."""
    if not text.isascii():
        events.warn("guessed", "", western_warning(text, "save the file as UTF-8"))
