"""The flags of the learners, in the groups that `--help` shows."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from pgmio.cli.pairs import split_pair

_SIZE, _STRUCTURE, _KNOWLEDGE, _PARAMETERS = (
    "Size and score",
    "Structure",
    "What you already know",
    "Parameters",
)


def _flag(panel: str, metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


MaxSize = Annotated[
    int | None, _flag(_SIZE, "N", "The largest effective size; 0 for any. Default: 10000000.")
]
TimeLimit = Annotated[float | None, _flag(_SIZE, "SECONDS", "Stop then, with the best so far.")]


@dataclass(frozen=True)
class LearnFlags:
    max_size: MaxSize = None
    score: Annotated[
        str | None,
        _flag(_SIZE, "bic|aic|bdeu|LAMBDA", "A lambda nearer 1 allows more. Default: bic."),
    ] = None
    penalty: Annotated[
        str | None, _flag(_SIZE, "parameters|effective-size", "What the score charges for.")
    ] = None
    folds: Annotated[int | None, _flag(_SIZE, "N", "Cross-validate first.")] = None
    time_limit: TimeLimit = None
    search: Annotated[
        str | None,
        _flag(
            _STRUCTURE,
            "NAME",
            "auto, kes or tree; with --target also naive, tan or hgc, which is then the default.",
        ),
    ] = None
    greediness: Annotated[
        float | None, _flag(_STRUCTURE, "K", "KES's k, from 0 to 1. Default: 1, which is GES.")
    ] = None
    restarts: Annotated[
        int | None, _flag(_STRUCTURE, "N", "Keep the best of this many starts.")
    ] = None
    components: Annotated[
        str | None,
        _flag(_STRUCTURE, "N|A..B", "A latent-class model's classes, or a range for BIC."),
    ] = None
    bootstrap: Annotated[
        int | None, _flag(_STRUCTURE, "N", "Report how often N resamples have each arc.")
    ] = None
    require: Annotated[
        list[str] | None, _flag(_KNOWLEDGE, "A B", "The arc A -> B must be there.")
    ] = None
    forbid: Annotated[
        list[str] | None, _flag(_KNOWLEDGE, "A B", "The arc A -> B must not be there.")
    ] = None
    tiers: Annotated[
        list[str] | None,
        _flag(
            _KNOWLEDGE,
            "A,B<C",
            "No arc runs to an earlier tier. Use < between tiers, or the flag again.",
        ),
    ] = None
    max_parents: Annotated[
        int | None, _flag(_KNOWLEDGE, "N", "The most parents of a variable.")
    ] = None
    estimate: Annotated[
        str | None,
        _flag(
            _PARAMETERS,
            "fe|dfe|elr",
            "Counting, or fitting for --target. Default: dfe with naive, tan or hgc, else fe.",
        ),
    ] = None
    passes: Annotated[
        int | None, _flag(_PARAMETERS, "N", "DFE's passes over the rows. Default: 4.")
    ] = None
    smoothing: Annotated[
        float | None, _flag(_PARAMETERS, "A", "Cases added to each cell of each table.")
    ] = None
    prior_weight: Annotated[
        float | None,
        _flag(_PARAMETERS, "N", "With --update: the cases behind a row without a count."),
    ] = None

    def keywords(self) -> dict[str, Any]:
        return {
            **vars(self),
            "require": [split_pair(pair, "--require") for pair in self.require or ()],
            "forbid": [split_pair(pair, "--forbid") for pair in self.forbid or ()],
            "tiers": "<".join(self.tiers) if self.tiers else None,
        }


@dataclass(frozen=True)
class GivenFiles:
    structure: Annotated[
        str | None, _flag(_KNOWLEDGE, "FILE", "Keep the graph of this model or edge list.")
    ] = None
    update: Annotated[str | None, _flag(_KNOWLEDGE, "MODEL", "Refine this model's tables.")] = None
    valid: Annotated[
        str | None, _flag(_SIZE, "FILE", "Held-out rows, for --kind auto or nb to choose by.")
    ] = None
