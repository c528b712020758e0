"""Display text for pictures, pages and notebooks, and estimates of its width."""

import unicodedata

from pgmio.core.text import plural
from pgmio.model import LANGUAGES, Model, Variable

# Widths in ems, rounded up from those of Helvetica and its twins, Arial and Liberation Sans.
_GROUPS = {
    0.24: "ijl'|",
    0.29: " ftI.,:;!/\\[]",
    0.36: 'r-()"{}*',
    0.51: "cksvxyzJ",
    0.57: "abdeghnopquL0123456789_?#$",
    0.62: "FTZ+<=>~",
    0.68: "ABEKPSVXY&",
    0.73: "wCDHNRU",
    0.79: "GOQ",
    0.85: "mM",
}
_EMS = {letter: width for width, letters in _GROUPS.items() for letter in letters}
_BOLD = 1.09


def title_of(variable: Variable) -> str:
    return one_line(variable.label or "") or variable.name


def states_of(variable: Variable) -> list[str]:
    labels = variable.state_labels or variable.states
    return [one_line(label) or state for label, state in zip(labels, variable.states, strict=True)]


def heading(model: Model) -> tuple[str, str]:
    """A model's title, and a line about it."""
    name, kind = one_line(model.name or ""), LANGUAGES[model.kind].capitalize()
    facts = [plural(len(model.variables), "variable"), plural(model.parameters, "parameter")]
    return name or kind, " · ".join([kind, *facts] if name else facts)


def one_line(text: str) -> str:
    return " ".join(text.split())


def percent(p: float) -> str:
    """A percentage. Only probability 0 is shown as 0%, and only probability 1 as 100%."""
    if p <= 0 or p >= 1 - 1e-14:
        return f"{p:.0%}"
    return "<0.1%" if p < 0.0005 else ">99.9%" if p >= 0.9995 else f"{p:.1%}"


def text_width(text: str, size: float, bold: bool = False) -> float:
    return sum(map(_ems, text)) * size * (_BOLD if bold else 1)


def _ems(letter: str) -> float:
    if letter in _EMS or unicodedata.combining(letter):
        return _EMS.get(letter, 0)
    if letter in "W%@…" or unicodedata.east_asian_width(letter) in "WF":
        return 1.05
    return 0.78 if letter.isupper() else 0.62


def shorten_text(text: str, width: float, size: float, bold: bool = False) -> str:
    """The text, with an ellipsis for its middle if it is too wide: names often differ last."""
    if text_width(text, size, bold) <= width + 1e-6:
        return text
    for kept in range(min(len(text), int(width)), 0, -1):
        short = text[: kept - kept // 3] + "…" + text[len(text) - kept // 3 :]
        if text_width(short, size, bold) <= width:
            return short
    return "…"


def wrap_text(text: str, width: float, size: float) -> list[str]:
    """The text broken at spaces. A single word may be wider than `width`."""
    lines: list[str] = []
    for word in text.split():
        if lines and text_width(f"{lines[-1]} {word}", size) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
