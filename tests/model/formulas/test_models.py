"""Models with formulas: their documents, edits, differences and analyses."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import pgmio
from pgmio import BayesNet, Engine, Formula, Variable
from pgmio.model.formulas.terms import name_text, state_text
from tests.support.cli import pgmio_cli
from tests.support.places import CASES, SAMPLES
from tests.support.strategies import bayes_nets, generators, names, texts

STREAM = SAMPLES / "stream.json"


@st.composite
def with_formulas(draw):
    model, rng = draw(bayes_nets(4, decorated=True)), draw(generators)
    constant = draw(names.filter(lambda name: name not in model.variables))
    entry = draw(
        st.sampled_from([2.5, {"value": 1, "distribution": "Gamma(2, 0.5)"}])
        | st.fixed_dictionaries({"value": st.just(3), "description": texts})
    )
    model = model.replace(constants={constant: entry})

    def score(parents):
        states = (
            (p, model.variables[p].states[rng.integers(len(model.variables[p].states))])
            for p in parents
        )
        tests = (f"({name_text(p)} == {state_text(s)})" for p, s in states)
        return " + ".join([f"{rng.integers(3)} / {name_text(constant)}", *tests])

    for name, variable in model.variables.items():
        text = f"Softmax({', '.join(score(model.parents(name)) for _ in variable.states)})"
        if (kind := rng.integers(3)) < 2:
            model = model.with_table(
                name, p=Formula(text, rows=model.table(name).p if kind else None)
            )
    parents = list(model.variables)[:2]
    return (
        model.with_utility("the utility", parents, score(parents)) if rng.random() < 0.4 else model
    )


@settings(max_examples=15)
@pytest.mark.parametrize("suffix", ["json", "xml", "dne", "net", "xdsl", "xmlbif"])
@given(model=with_formulas())
def test_round_trips(suffix, model, tmp_path_factory):
    pgmio.save(model, path := tmp_path_factory.mktemp("formulas") / f"m.{suffix}")
    ours, theirs = model.to_dict(), pgmio.load(path).to_dict()
    for entry in (
        e for d in (ours, theirs) for k in ("variables", "utilities") for e in d.get(k, ())
    ):
        entry.pop("position", None)  # other programs' files get a layout
    assert theirs == ours


@given(model=with_formulas())
@settings(max_examples=15)
def test_renaming_changes_no_number(model):
    states = {n: {s: f"{s}'`" for s in v.states} for n, v in model.variables.items()}
    renamed = model.rename({name: f"`{name} '" for name in model.variables}, states=states)
    for old, new in zip(model.tables.values(), renamed.tables.values(), strict=True):
        assert (type(old), old.p.tolist()) == (type(new), new.p.tolist())
    assert pgmio.from_dict(renamed.to_dict()) == renamed


def test_stored_rows_hold_until_what_they_came_from_changes():
    rows = Formula("Bernoulli(p)", rows=[0.6, 0.4])
    model = BayesNet({"x": ["no", "yes"]}, {"x": rows}, constants={"p": 0.5, "other": 1})
    assert pgmio.from_dict(model.to_dict()).with_constant("other", 2).table("x")["yes"] == 0.4
    assert model.with_constant("p", 0.1).table("x")["yes"] == 0.1
    text = json.dumps(model.to_dict())
    for old, new in [('"p": 0.5', '"p": 0.25'), ("(p)", "(p / 2)")]:
        with pytest.warns(pgmio.PgmioWarning, match="worked out again"):
            assert pgmio.from_dict(json.loads(text.replace(old, new))).table("x")["yes"] == 0.25


def test_set_changes_a_constant():
    question = "infer", STREAM, "-q", "temp=hot", "--json"
    before, after = (
        pgmio_cli(*question, *more).json["answers"][0]["p"][0]
        for more in ([], ["--set", "cooling=1"])
    )
    changed = pgmio.load(STREAM).with_constant("cooling", 1)
    assert before > after == Engine(changed).probability({"temp": "hot"})
    assert pgmio.load(STREAM, set={"cooling": 1}) == changed
    assert '"cooling"' in pgmio_cli(*question[:-1], "--set", "coling=1").err


def test_diff_shows_one_change_for_a_constant_or_a_formula():
    model = pgmio.load(STREAM)
    found = pgmio.diff(model, model.with_constant("cooling", 0.6))
    assert (found.constants_changed, found.change_count) == ({"cooling": (0.5, 0.6)}, 0)
    text = model.table("temp").text
    found = pgmio.diff(model, model.with_table("temp", p=text.replace("22", "21")))
    assert (list(found.formulas_changed), found.change_count, found.same) == (["temp"], 0, False)
    assert pgmio.diff(model, model.with_table("temp", p=text.replace(" ", ""))).same
    assert pgmio.diff(model, model.with_table("temp", p=model.table("temp").p)).same


def test_diff_sees_swapped_labels_and_a_small_probabilitys_ratio(tmp_path):
    def model(p, labels):
        return BayesNet([Variable("x", ["a", "b"], state_labels=labels)], {"x": [1 - p, p]})

    first = model(1e-11, ["Safe", "Failed"])
    found = pgmio.diff(first, model(1e-11, ["Failed", "Safe"]))
    assert found.labels_changed == {"x=a": ("Safe", "Failed"), "x=b": ("Failed", "Safe")}
    pgmio.save(first, tmp_path / "a.json"), pgmio.save(model(9e-10, None), tmp_path / "b.json")
    shown = pgmio_cli("diff", tmp_path / "a.json", tmp_path / "b.json")
    assert (shown.status, "x 90" in shown.out, "rounding" in shown.out) == (1, True, False)


def test_sensitivity_ranks_constants_and_leaves_out_a_gates_logic():
    tables = {"a": "Bernoulli(p)", "b": "Bernoulli(2 * q)", "top": Formula("a or b")}
    model = BayesNet(dict.fromkeys(tables, ("no", "yes")), tables, constants={"p": 0.1, "q": 0.1})
    found = Engine(model).sensitivity({"top": "yes"})
    assert [(c.name, round(c.derivative, 9)) for c in found.constants] == [("q", 1.8), ("p", 0.8)]
    assert (found.constants[1].low, found.constants[1].high) == pytest.approx((0.272, 0.288))
    assert {entry.variable for entry in found.parameters} == {"a", "b"}
    shown = pgmio_cli("sensitivity", CASES / "models/or-gate.json", "-q", "top=yes").out
    assert ("leak(top=" in shown, "P(top=no" in shown, "P(top=yes |" in shown) == (
        True,
        False,
        False,
    )


@pytest.mark.parametrize("suffix", ["json", "xml"])
def test_validate_gives_each_faults_line(suffix, tmp_path):
    pgmio.save(pgmio.load(STREAM), path := tmp_path / f"m.{suffix}")
    text = path.read_text().replace("cooling *", "coolng *").replace("0.6", "0.9")
    path.write_text(text)
    lines = [text[: text.index(part)].count("\n") + 1 for part in ("0.9", "coolng")]
    found = sorted(fault.line for fault in pgmio.validate(path))
    assert found == [lines[0], lines[1] - 3 * (suffix == "xml")]  # where its <table> begins
    assert f"{path}:{found[1]}: table" in pgmio_cli("validate", path).out


def test_info_shows_the_formula_and_its_constants():
    shown = pgmio_cli("info", STREAM, "--table", "temp").out
    assert "temp = Normal(22 - cooling * flow" in shown
    assert "cooling = 0.5" in shown


def test_only_a_formula_imports_its_libraries():
    code = """import pgmio, sys
pgmio.Engine(pgmio.load('samples/chest-clinic.json')).marginals()
print([n for n in sys.modules if n.startswith(('lark', 'scipy', 'pgmio.model.formulas'))])"""
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=SAMPLES.parent, text=True)
        == "[]\n"
    )


def test_a_regression_on_ten_covariates_is_a_small_file(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.integers(6, size=(10, 1500))
    classes = rng.random(1500) < special.expit(np.linspace(-0.5, 0.5, 10) @ (x - 2.5))
    rows = {f"x{i}": column for i, column in enumerate(x)}
    rows |= {f"q{i}": 1 * (rng.random(1500) < 0.15 + 0.7 * classes) for i in range(5)}
    model = pgmio.learn(rows, kind="nb", components=2, covariates=[f"x{i}" for i in range(10)])
    pgmio.save(model, path := tmp_path / "m.json")
    assert path.stat().st_size < 30_000
    frequencies = sum(np.log(np.bincount(column)[column] / 1500).sum() for column in x)
    found = Engine(pgmio.load(path)).log_prob(rows).sum() - frequencies
    assert found == pytest.approx(
        model.report.to_pandas("fit")["log_likelihood"].iloc[-1], abs=1e-3
    )


def test_distributions_that_are_in_no_model_compare_by_what_they_were_given():
    assert Formula("a or b") == Formula("a or b") != Formula("a and b")
    assert Formula("a", rows=[0.2, 0.8]) == Formula("a", rows=[0.2, 0.8]) != Formula("a")
    bound = BayesNet({"a": ["no", "yes"]}, {"a": "Bernoulli(0.8)"}).table("a")
    for loose in Formula("Bernoulli(0.8)"), pgmio.NoisyMax({}, leak=0.8):
        assert loose != bound != loose != {"no": 0.2, "yes": 0.8}
    assert pgmio.NoisyMax({}, leak=0.8) != pgmio.NoisyMax({}, leak=0.7)
