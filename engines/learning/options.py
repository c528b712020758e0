"""The options of learning. Field names are keywords of `pgmio.learn` and, with dashes, flags."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, NoReturn

from pgmio.core.errors import OptionError
from pgmio.core.text import listing, quote
from pgmio.model.checks import is_list

KINDS = ("bn", "nb", "pdg", "auto")
SCORES = ("bic", "aic", "bdeu")
PENALTIES = ("parameters", "effective-size")
CLASSIFIER_SEARCHES = ("naive", "tan", "hgc")
SEARCHES = ("auto", "kes", "tree", *CLASSIFIER_SEARCHES)
ESTIMATES = ("fe", "dfe", "elr")
MAX_SIZE = 10_000_000

Arc = tuple[str, str]

_ARC_RULES = ("require", "forbid", "tiers", "max_parents")
_SEARCH = ("score", "penalty", "search", "greediness", "bootstrap", *_ARC_RULES)
_FOR_KIND = {
    "bn": (
        *_SEARCH,
        "restarts",
        "smoothing",
        "structure",
        "estimate",
        "passes",
        "update",
        "prior_weight",
    ),
    "nb": ("score", "restarts", "smoothing", "components", "update", "prior_weight"),
    "pdg": ("score", "penalty", "restarts", "smoothing", "structure"),
    "auto": (),
}


@dataclass(frozen=True)
class LearnOptions:
    """None leaves the choice to the learner. docs/learning.md describes each option."""

    kind: str | None = None
    target: str | None = None
    max_size: int = MAX_SIZE
    score: str | float | None = None
    penalty: str | None = None
    smoothing: float | None = None
    folds: int | None = None
    time_limit: float | None = None
    search: str | None = None
    greediness: float | None = None
    restarts: int | None = None
    components: tuple[int, int] | None = None
    max_parents: int | None = None
    require: tuple[Arc, ...] | None = None
    forbid: tuple[Arc, ...] | None = None
    tiers: tuple[tuple[str, ...], ...] | None = None
    bootstrap: int | None = None
    estimate: str | None = None
    passes: int | None = None
    prior_weight: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        checks: dict[str, Callable[[Any, str], Any]] = {
            "kind": _one_of(KINDS),
            "max_size": whole_number(0),
            "score": _score,
            "penalty": _one_of(PENALTIES),
            "smoothing": _number(0, math.inf),
            "folds": whole_number(2),
            "time_limit": _number(0, math.inf),
            "search": _one_of(SEARCHES),
            "greediness": _number(0, 1),
            "restarts": whole_number(0),
            "components": _components,
            "max_parents": whole_number(0),
            "require": _arcs,
            "forbid": _arcs,
            "tiers": _tiers,
            "bootstrap": whole_number(1),
            "estimate": _one_of(ESTIMATES),
            "passes": whole_number(1),
            "prior_weight": _number(0, math.inf),
            "seed": whole_number(0),
        }
        for name, check in checks.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, check(getattr(self, name), flag(name)))

    @property
    def budget(self) -> float:
        return self.max_size or math.inf

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}

    def check_together(self, kind: str, files: Mapping[str, object]) -> None:
        """Refuse whatever would be ignored. `files` has `structure`, `update` and `valid`."""
        given = self.given() | {name: file for name, file in files.items() if file is not None}

        def refuse(names: Any, reason: str) -> None:
            for name in (name for name in names if name in given):
                raise OptionError(f"does not apply {reason}", flag(name))

        for name in given:
            if any(name in own for own in _FOR_KIND.values()) and name not in _FOR_KIND[kind]:
                kinds = " or ".join(other for other, own in _FOR_KIND.items() if name in own)
                refuse([name], f"to --kind {kind}; it is for --kind {kinds}")
        if kind not in ("auto", "nb"):
            refuse(["valid"], f"to --kind {kind}; held-out rows choose for --kind auto or nb")
        if "update" in given:
            others = ["structure", "components", "estimate", "passes", "folds", "valid", "restarts"]
            refuse([*_SEARCH, *others], "with --update, which keeps the model's structure")
        else:
            refuse(["prior_weight"], "without --update")
        if "structure" in given and kind == "bn":
            refuse(_SEARCH, "with --structure, which gives the graph")
        if self.search != "kes":
            refuse(["greediness"], "without --search kes")
        if self.search in ("tree", "naive", "tan"):
            refuse(
                ["score", "penalty", "restarts"], f"to --search {self.search}, which has one answer"
            )
        if self.estimate not in (None, "dfe") or self.target is None:
            refuse(["passes"], "without --target and --estimate dfe")
        if self.score == "bdeu" and kind != "bn":
            refuse(["score"], f"as bdeu to --kind {kind}; choose bic, aic or a lambda")
        if self.score == "bdeu" and self.penalty == "effective-size":
            refuse(["penalty"], "to --score bdeu, which has no penalty")
        for name, free in (("search", (None, "auto", "kes", "tree")), ("estimate", (None, "fe"))):
            if self.target is None and getattr(self, name) not in free:
                raise OptionError(
                    f"{getattr(self, name)} makes a classifier, and needs --target", flag(name)
                )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def penalty_of(score: str | float | None, cases: float) -> float:
    """What one unit of size costs, in log-likelihood: (1 - lambda) / lambda."""
    if isinstance(score, float):
        return (1 - score) / score
    return {"aic": 1.0, "bdeu": 0.0}.get(score or "bic", math.log(max(cases, 1)) / 2)


def _refuse(wanted: str, value: object, where: str) -> NoReturn:
    raise OptionError(f"must be {wanted}, not {quote(value)}", where)


def _one_of(choices: tuple[str, ...]) -> Callable[[Any, str], str]:
    def check(value: Any, where: str) -> str:
        if not isinstance(value, str) or value not in choices:
            _refuse(f"one of {listing(choices)}", value, where)
        return value

    return check


def whole_number(least: int) -> Callable[[Any, str], int]:
    def check(value: Any, where: str) -> int:
        whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if isinstance(value, bool) or not whole or not least <= value < 2**62:
            _refuse(f"a whole number, at least {least}", value, where)
        return int(value)

    return check


def _number(least: float, most: float) -> Callable[[Any, str], float]:
    def check(value: Any, where: str) -> float:
        if not isinstance(value, Real) or not least <= float(value) <= min(most, 1e300):
            _refuse(
                f"a number, at least {least}" + f" and at most {most}" * (most < math.inf),
                value,
                where,
            )
        return float(value)

    return check


def _score(value: Any, where: str) -> str | float:
    if isinstance(value, str) and value.lower() in SCORES:
        return value.lower()
    with suppress(TypeError, ValueError):
        if 0 < float(value) < 1:
            return float(value)
    _refuse(f"one of {listing(SCORES)}, or a lambda between 0 and 1", value, where)


def _components(value: Any, where: str) -> tuple[int, int]:
    """A size, or a range with both its ends: 4, "2..8", (2, 8) or range(2, 9)."""
    if isinstance(value, range) and value.step == 1:
        value = value.start, value.stop - 1
    text = "..".join(map(str, value)) if is_list(value) else str(value)
    found = re.fullmatch(r"\s*(\d{1,9})(?:\s*\.\.\s*(\d{1,9}))?\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
        _refuse("a number of classes such as 4, or a range such as 2..8", value, where)
    return int(found[1]), int(found[2] or found[1])


def _arcs(value: Any, where: str) -> tuple[Arc, ...] | None:
    items = list(value) if is_list(value) or isinstance(value, set) else [value]
    pairs = [items] if items and all(isinstance(item, str) for item in items) else items
    if not all(is_list(pair) and len(pair) == 2 for pair in pairs):
        _refuse('pairs such as [("cause", "effect")]', value, where)
    return tuple(sorted((str(a), str(b)) for a, b in pairs)) or None


def _tiers(value: Any, where: str) -> tuple[tuple[str, ...], ...] | None:
    """Lists of names, earliest first; or text, with `<` between tiers and commas within them."""
    if isinstance(value, str):
        value = [[name.strip() for name in tier.split(",")] for tier in re.split("[<;]", value)]
    if not is_list(value):
        _refuse(
            'lists of names, earliest first, such as [["age", "sex"], ["income"]]', value, where
        )
    tiers = (sorted(t) if isinstance(t, set) else t if is_list(t) else [t] for t in value)
    return tuple(tuple(map(str, tier)) for tier in tiers) or None
