"""Comparing two models."""

import os
from numbers import Real

from pgmio.api.files import PIPE, PathLike
from pgmio.api.models import load
from pgmio.converters.difference import Difference, compare_models
from pgmio.core.errors import OptionError
from pgmio.core.text import quote
from pgmio.model import Model
from pgmio.model.checks import DIFF_TOLERANCE


def diff(
    first: Model | PathLike, second: Model | PathLike, *, tolerance: float = DIFF_TOLERANCE
) -> Difference:
    """What the second model adds, removes and changes. Either may be a file in any format.

    Variables and states are matched by name, in any order. Probabilities that differ by at most
    `tolerance` count as equal. Labels, descriptions, positions and counts are not compared.
    """
    if not (isinstance(tolerance, Real) and tolerance >= 0):
        raise OptionError(f"must be a number, at least 0, not {quote(tolerance)}", "--tolerance")
    sources = first, second
    if all(
        isinstance(source, str | os.PathLike) and os.fspath(source) == PIPE for source in sources
    ):
        raise OptionError("only one of the two models can come from standard input")
    before, after = (source if isinstance(source, Model) else load(source) for source in sources)
    return compare_models(before, after, tolerance)
