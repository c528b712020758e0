"""The public surface is what `surface.txt` lists. Its lines may be added to, but never taken away.

To see the current listing, run `python -m tests.promises.test_surface`.
"""

import dataclasses
import inspect
import tempfile
from contextlib import chdir
from pathlib import Path

import typer.main

import pgmio
import pgmio.interop
import pgmio.sklearn
from pgmio.cli.app import build_app
from pgmio.data.options import ColumnOptions, ReadOptions
from pgmio.engines.learning.options import LearnOptions
from tests.support.cli import pgmio_cli
from tests.support.places import SAMPLES

CLINIC, CYCLISTS, PARITY = (SAMPLES / f"{n}.json" for n in ("chest-clinic", "cyclists", "parity"))
PENGUINS = SAMPLES / "penguins.csv"
RUNS = [
    ["sample", CLINIC, "-n", 200, "--out", "rows.csv"],
    ["learn", PENGUINS, "--out", "m.json", "--bootstrap", 2, "--folds", 2],
    ["learn", PENGUINS, "--out", "m.json", "--kind", "nb", "--components", "1..2"],
    ["learn", "rows.csv", "--out", "m.json", "--kind", "pdg"],
    ["learn", "rows.csv", "--out", "m.json", "--kind", "auto", "--max-size", 30],
    ["learn", "rows.csv", "--out", "m.json", "--structure", CLINIC],
    ["learn", "rows.csv", "--out", "m.json", "--update", CLINIC],
    ["learn", PENGUINS, "--out", "m.json", "--target", "species", "--estimate", "elr"],
    ["learn", PENGUINS, "--out", "m.json", "--target", "species", "--folds", 2],
    ["score", "m.json", PENGUINS],
    ["predict", "m.json", PENGUINS, "--fill", "--out", "out.csv"],
    ["infer", CLINIC],
    ["infer", CLINIC, "--mpe"],
    ["infer", CLINIC, "--query", "nobody"],
    ["explain", CLINIC, "--target", "lung"],
    ["info", CLINIC, "--table", "lung"],
    *(["info", model] for model in (CLINIC, CYCLISTS, PARITY)),
    ["compare", "rows.csv", "--max-size", 30, "--queries", 5, "--out", "r.html", "--models", "m"],
    ["convert", CLINIC, "clinic.uai"],
    ["convert", CLINIC, "clinic.uai", "--strict"],
    ["learn", "rows.csv", "--out", "m.json", "--structure", CLINIC],
    ["diff", CLINIC, "m.json"],
    ["validate", CLINIC, PENGUINS],
]


def signature(function):
    own = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in own.parameters.values() if p.name != "self"]
    return str(own.replace(parameters=bare, return_annotation=own.empty))


def members(label, kind):
    """What pgmio's own classes define, and a base class does not."""
    for base in kind.__mro__:
        if base is kind or (
            base.__module__.startswith("pgmio") and not hasattr(pgmio, base.__name__)
        ):
            for name in {*vars(base), *inspect.get_annotations(base)}:
                value = vars(base).get(name)
                if not name.startswith(("_", "set_", "within")):
                    yield f"{label}.{name}{signature(value) if inspect.isfunction(value) else ''}"


def python_lines():
    for module in (pgmio, pgmio.interop, pgmio.sklearn):
        for name in module.__all__:
            value, label = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(value):
                yield label + signature(value)
            elif issubclass(value, BaseException):
                yield f"{label}: {', '.join(base.__name__ for base in value.__bases__)}"
            else:
                yield label + signature(value)
                yield from members(label, value)
    engine = pgmio.Engine(model := pgmio.load(CLINIC))
    explanation = engine.explain("lung")
    difference = pgmio.diff(model, model.with_table("smoke", p=[0.1, 0.9]))
    results = {
        "posterior": engine.posterior("lung"),
        "marginals": engine.marginals(),
        "mpe": engine.mpe(),
        "explain": explanation,
        "explain().ranking": explanation.ranking[0],
        "table": model.table("lung"),
        "diff": difference,
        "diff().largest_changes": difference.largest_changes[0],
    }
    for label, result in results.items():
        yield from members(f"result of {label}", type(result))
    for value in (engine, pgmio.PgmioError(""), pgmio.ModelError([]), pgmio.LossError([])):
        own = (name for name in vars(value) if not name.startswith("_"))
        yield from (f"pgmio.{type(value).__name__}().{name}" for name in own)
    for group in (LearnOptions, ReadOptions, ColumnOptions):
        yield from (f"keyword {field.name}" for field in dataclasses.fields(group))


def flag_lines():
    for name, command in typer.main.get_command(build_app()).commands.items():
        for parameter in command.params:
            flags = parameter.opts + parameter.secondary_opts
            yield from (f"pgmio {name} {flag}" for flag in flags if flag.startswith("-"))


def keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(
        (".options", ".settings", ".predicted", ".given")
    ):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys(item, f"{path}.{key}")


def json_lines():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for run in RUNS:
            yield from keys(pgmio_cli(*run, "--json").json, f"pgmio {run[0]} --json ")


def surface():
    return sorted({*python_lines(), *flag_lines(), *json_lines()})


def test_the_surface_is_the_pinned_one():
    pinned, found = (
        set(Path(__file__).with_name("surface.txt").read_text().splitlines()),
        set(surface()),
    )
    assert sorted(pinned - found) == [], "these were promised"
    assert sorted(found - pinned) == [], "pin these, or make them private"


if __name__ == "__main__":
    print("\n".join(surface()))
