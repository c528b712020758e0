"""The study's curves, drawn from what `compare` returns."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullFormatter

from pgmio.model import LANGUAGES

# Okabe and Ito's colours, which stay apart for the colour-blind, and a marker for each as well.
STYLES = {"bn": ("#0072B2", "o"), "nb": ("#D55E00", "s"), "pdg": ("#009E73", "^")}
PLOTS = {
    "train": ("Training rows", "mean log-likelihood", None),
    "test": ("Test rows", "mean log-likelihood", "test_se"),
    "query_log_prob": ("Random queries: accuracy", "mean log P(query | evidence)", "query_se"),
    "query_seconds": ("Random queries: time", "time for one", None),
}
_INK = "#444444"
_RING: dict[str, Any] = {"marker": "o", "fillstyle": "none", "linestyle": ""}  # the best by BIC


def draw(axes: Axes, result: Mapping[str, Any], key: str) -> None:
    """One of `PLOTS`, against the effective size."""
    title, label, error = PLOTS[key]
    for kind, (colour, marker) in STYLES.items():
        models = [model for model in result["models"] if model["kind"] == kind]
        sizes, values = [m["effective_size"] for m in models], [m[key] for m in models]
        axes.plot(sizes, values, color=colour, marker=marker, markersize=4, linewidth=1.4)
        if error is not None:
            low, high = ([m[key] + sign * m[error] for m in models] for sign in (-1, 1))
            axes.fill_between(sizes, low, high, color=colour, alpha=0.13, linewidth=0)
        for best in (model for model in models if model["bic_best"]):
            axes.plot(best["effective_size"], best[key], color=colour, markersize=12, **_RING)
    if key == "train":
        axes.axhline(result["entropy_bound"][key], color=_INK, linestyle="--", linewidth=1)
    if key == "test":
        chosen = result["models"][result["recommendation"]["model"]]
        axes.plot(chosen["effective_size"], chosen[key], "*", color=_INK, markersize=13)
    axes.set(xscale="log", xlabel="effective size", ylabel=label)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    if key == "query_seconds":
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(EngFormatter("s"))
        least, most = axes.get_ylim()
        axes.yaxis.set_minor_formatter(EngFormatter("s") if most < 8 * least else NullFormatter())
    axes.set_title(title, loc="left", fontweight="bold", fontsize=11)
    axes.grid(color="#e8e8e8")
    axes.spines[["top", "right"]].set_visible(False)


def legend() -> list[Line2D]:
    lines = [
        Line2D([], [], color=c, marker=m, markersize=4, label=LANGUAGES[kind])
        for kind, (c, m) in STYLES.items()
    ]
    return [
        *lines,
        Line2D([], [], color=_INK, markersize=10, label="best by BIC", **_RING),
        Line2D([], [], color=_INK, marker="*", markersize=11, linestyle="", label="recommended"),
        Line2D([], [], color=_INK, linestyle="--", linewidth=1, label="entropy bound"),
    ]
