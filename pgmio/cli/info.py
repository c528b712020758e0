"""`pgmio info`"""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import numpy as np
import typer

import pgmio
from pgmio.cli.command import Result
from pgmio.cli.options import ModelPath
from pgmio.cli.terminal import bar, grid, probability, styled
from pgmio.core.text import amount, plural
from pgmio.model import LANGUAGES, DecisionGraph, LatentClass, Model

_VARIABLES_SHOWN, _CLASSES_SHOWN, _STATES_SHOWN, _ROWS_SHOWN = 80, 8, 6, 2_000


def info(
    model: ModelPath,
    table: Annotated[
        str | None, typer.Option(metavar="VAR", help="Show this variable's probabilities.")
    ] = None,
) -> Result:
    """Describe a model: its variables, its structure, and what a question to it costs.

    Example: pgmio info samples/chest-clinic.json --table dysp
    """
    loaded = pgmio.load(model)
    facts = pgmio.info(loaded)
    if table is None:
        return Result(
            facts,
            lambda: [
                *show_sizes(facts),
                *filter(None, [loaded.description]),
                "",
                *show_structure(loaded),
            ],
        )
    states = loaded.variables[table].states
    document = loaded.to_dict()
    (entry,) = (e for e in document.get("tables") or document["forest"] if e["variable"] == table)
    return Result({**facts, "table": {**entry, "states": states}}, lambda: _table(entry, states))


def show_sizes(facts: dict[str, Any]) -> Iterator[Any]:
    kind = LANGUAGES[facts["kind"]]
    heading = f"{facts['name']}: a {kind}" if facts["name"] else f"A {kind}"
    parts = [plural(facts["variables"], "variable")]
    key, *nouns = {
        "bn": ("arcs", "arc"),
        "nb": ("components", "class", "classes"),
        "pdg": ("nodes", "node"),
    }[facts["kind"]]
    parts += [plural(facts[key], *nouns), plural(facts["parameters"], "free parameter")]
    yield styled(heading) + styled(f" with {', '.join(parts)}", "")
    cost = f"Effective size {amount(facts['effective_size'])}"
    if "largest_clique" in facts:
        largest = amount(facts["largest_clique"])
        cost += f" (the junction tree's cells; its largest clique has {largest})"
    yield cost
    if facts["target"] is not None:
        yield f"Its target is {facts['target']}"


def show_structure(model: Model, most: int = _VARIABLES_SHOWN) -> Iterator[Any]:
    if isinstance(model, LatentClass):
        yield from _profiles(model, most)
    else:
        nodes = isinstance(model, DecisionGraph)
        rows = []
        for name, variable in islice(model.variables.items(), most):
            count = [f"{len(model.nodes(name)):,}"] if isinstance(model, DecisionGraph) else []
            label = styled(name) + styled(" (latent)" * variable.latent, "dim")
            rows.append([label, ", ".join(model.parents(name)), *count, _some(variable.states)])
        header = (
            ["variable", "parent", "nodes", "states"]
            if nodes
            else ["variable", "parents", "states"]
        )
        yield grid(rows, "llrl" if nodes else "lll", header)
    if len(model.variables) > most:
        yield styled(f"  and {plural(len(model.variables) - most, 'more variable')}", "dim")


def _some(states: tuple[str, ...]) -> str:
    more = f", ... ({len(states):,})" if len(states) > _STATES_SHOWN else ""
    return ", ".join(states[:_STATES_SHOWN]) + more


def _profiles(model: LatentClass, most: int) -> Iterator[Any]:
    """A column for each of the largest classes. What stands out from the overall share is bold."""
    latent = model.latent
    shares = model.table(latent.name).p
    shown = sorted(np.argsort(-shares, kind="stable")[:_CLASSES_SHOWN].tolist())
    rows = [[styled("share of rows"), "", *(styled(f"{shares[k]:.1%}") for k in shown), ""]]
    for name, variable in islice(model.variables.items(), most):
        if not variable.latent:
            p = model.table(name).p
            for i, (state, overall) in enumerate(zip(variable.states, shares @ p, strict=True)):
                cells = (
                    styled(f"{x:.2f}", "bold cyan" if x > overall + 0.15 else "")
                    for x in p[shown, i]
                )
                rows.append(
                    [styled(name if i == 0 else ""), state, *cells, styled(f"{overall:.2f}", "dim")]
                )
    yield grid(
        rows,
        "ll" + "r" * (len(shown) + 1),
        [latent.name, "", *(latent.states[k] for k in shown), "all"],
    )
    if len(shown) < len(shares):
        yield styled(
            f"  These are the largest of {len(shares):,} classes; --table VAR shows all.", "dim"
        )


def _table(entry: dict[str, Any], states: tuple[str, ...]) -> Iterator[Any]:
    name, lines = entry["variable"], entry.get("rows") or entry["nodes"]
    if "nodes" in entry:
        yield styled(f"The nodes of {name}")
        children = list(lines[0].get("next", ()))
        rows = (
            [
                str(i),
                *map(probability, node["p"]),
                *(" ".join(map(str, node["next"][c])) for c in children),
            ]
            for i, node in enumerate(lines[:_ROWS_SHOWN])
        )
        yield grid(
            rows,
            "r" * (1 + len(states)) + "l" * len(children),
            ["node", *states, *(f"next {c}" for c in children)],
        )
    elif parents := entry["parents"]:
        yield styled(f"P({name} | {', '.join(parents)})")
        counts = ["cases"] if any("count" in row for row in lines) else []
        rows = (
            [
                *row["given"],
                *map(probability, row["p"]),
                *([f"{round(row['count'], 1):,}"] if "count" in row else []),
            ]
            for row in lines[:_ROWS_SHOWN]
        )
        yield grid(
            rows,
            "l" * len(parents) + "r" * (len(states) + len(counts)),
            [*parents, *states, *counts],
        )
    else:
        yield styled(f"P({name})")
        yield grid(
            ((s, probability(p), bar(p)) for s, p in zip(states, lines[0]["p"], strict=True)), "lrl"
        )
    if len(lines) > _ROWS_SHOWN:
        yield styled(f"  These are the first of {len(lines):,} rows; --json gives them all.", "dim")
