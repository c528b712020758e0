"""The options of learning. Field names are keywords of `pgmio.learn` and, with dashes, flags."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pgmio.core.errors import OptionError
from pgmio.core.options import Options, flag, number, one_of, refuse, whole_number
from pgmio.core.text import listing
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
class LearnOptions(Options):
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
        self._check(
            kind=one_of(KINDS),
            max_size=whole_number(0),
            score=_score,
            penalty=one_of(PENALTIES),
            smoothing=number(0),
            folds=whole_number(2),
            time_limit=number(0),
            search=one_of(SEARCHES),
            greediness=number(0, 1),
            restarts=whole_number(0),
            components=_components,
            max_parents=whole_number(0),
            require=_arcs,
            forbid=_arcs,
            tiers=_tiers,
            bootstrap=whole_number(1),
            estimate=one_of(ESTIMATES),
            passes=whole_number(1),
            prior_weight=number(0),
            seed=whole_number(0),
        )

    @property
    def budget(self) -> float:
        return self.max_size or math.inf

    def check_together(self, kind: str, files: Mapping[str, object]) -> None:
        """Refuse whatever would be ignored. `files` has `structure`, `update` and `valid`."""
        given = self.given() | {name: file for name, file in files.items() if file is not None}

        def rule_out(names: Any, reason: str) -> None:
            for name in (name for name in names if name in given):
                raise OptionError(f"does not apply {reason}", flag(name))

        for name in given:
            if any(name in own for own in _FOR_KIND.values()) and name not in _FOR_KIND[kind]:
                kinds = " or ".join(other for other, own in _FOR_KIND.items() if name in own)
                rule_out([name], f"to --kind {kind}; it is for --kind {kinds}")
        if kind not in ("auto", "nb"):
            rule_out(["valid"], f"to --kind {kind}; held-out rows choose for --kind auto or nb")
        if "valid" in given:
            rule_out(["folds"], "with --valid, whose rows are not binned as each fold's are")
            rule_out(["score"], "with --valid, whose rows choose the size")
        if "update" in given:
            others = ["structure", "components", "estimate", "passes", "folds", "valid", "restarts"]
            rule_out([*_SEARCH, *others], "with --update, which keeps the model's structure")
        else:
            rule_out(["prior_weight"], "without --update")
        if "structure" in given and kind == "bn":
            rule_out(_SEARCH, "with --structure, which gives the graph")
        if "structure" in given and kind == "pdg":
            rule_out(["restarts"], "with --structure, which gives the forest")
        if self.search == "naive":
            rule_out(["bootstrap"], "to --search naive, whose arcs are fixed")
        if self.search != "kes":
            rule_out(["greediness"], "without --search kes")
        if self.search in ("tree", "naive", "tan"):
            rule_out(
                ["score", "penalty", "restarts"], f"to --search {self.search}, which has one answer"
            )
        if self.estimate not in (None, "dfe") or self.target is None:
            rule_out(["passes"], "without --target and --estimate dfe")
        if self.score == "bdeu" and kind != "bn":
            rule_out(["score"], f"as bdeu to --kind {kind}; choose bic, aic or a lambda")
        if self.score == "bdeu" and self.penalty == "effective-size":
            rule_out(["penalty"], "to --score bdeu, which has no penalty")
        for name, free in (("search", (None, "auto", "kes", "tree")), ("estimate", (None, "fe"))):
            if self.target is None and getattr(self, name) not in free:
                raise OptionError(
                    f"{getattr(self, name)} makes a classifier, and needs --target", flag(name)
                )


def penalty_of(score: str | float | None, cases: float) -> float:
    """What one unit of size costs, in log-likelihood: (1 - lambda) / lambda."""
    if isinstance(score, float):
        return (1 - score) / score
    return {"aic": 1.0, "bdeu": 0.0}.get(score or "bic", math.log(max(cases, 1)) / 2)


def _score(value: Any, where: str) -> str | float:
    if isinstance(value, str) and value.lower() in SCORES:
        return value.lower()
    weight = math.nan
    with suppress(TypeError, ValueError):
        weight = float(value)
    if not 0 < weight < 1:
        refuse(f"one of {listing(SCORES)}, or a lambda between 0 and 1", value, where)
    return weight


def _components(value: Any, where: str) -> tuple[int, int]:
    """A size, or a range with both its ends: 4, "2..8", (2, 8) or range(2, 9)."""
    if isinstance(value, range) and value.step == 1:
        value = value.start, value.stop - 1
    text = "..".join(map(str, value)) if is_list(value) else str(value)
    found = re.fullmatch(r"\s*(\d{1,9})(?:\s*\.\.\s*(\d{1,9}))?\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
        refuse("a number of classes such as 4, or a range such as 2..8", value, where)
    return int(found[1]), int(found[2] or found[1])


def _arcs(value: Any, where: str) -> tuple[Arc, ...] | None:
    items = list(value) if is_list(value) or isinstance(value, set) else [value]
    pairs = [items] if items and all(isinstance(item, str) for item in items) else items
    if not all(is_list(pair) and len(pair) == 2 for pair in pairs):
        refuse('pairs such as [("cause", "effect")]', value, where)
    return tuple(sorted((str(a), str(b)) for a, b in pairs)) or None


def _tiers(value: Any, where: str) -> tuple[tuple[str, ...], ...] | None:
    """Lists of names, earliest first; or text, with `<` between tiers and commas within them."""
    if isinstance(value, str):
        value = [[name.strip() for name in tier.split(",")] for tier in re.split("[<;]", value)]
    if not is_list(value):
        refuse('lists of names, earliest first, such as [["age", "sex"], ["income"]]', value, where)
    tiers = (sorted(t) if isinstance(t, set) else t if is_list(t) else [t] for t in value)
    return tuple(tuple(map(str, tier)) for tier in tiers) or None
