"""The additive model and the mixture: their kernels, their networks, and what users get."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad_vec
from scipy.optimize import rosen, rosen_der
from scipy.special import expit, softmax
from scipy.stats import chi2, chi2_contingency
from sklearn.linear_model import LogisticRegression

import pgmio
from pgmio import Variable
from pgmio.core import events
from pgmio.data.dataset import Dataset
from pgmio.data.fitting.empty_cells import tell_about_class
from pgmio.engines.learning.base import Clock
from pgmio.engines.learning.classifiers import additive, regression, relevance
from pgmio.engines.learning.classifiers import features as f
from pgmio.engines.learning.classifiers.as_network import as_network
from pgmio.engines.learning.lbfgs import minimize
from tests.support.cli import pgmio_cli
from tests.support.places import CASES, SAMPLES, SHARED, needs_shared

PENGUINS, RARE = SAMPLES / "penguins.csv", CASES / "tables" / "rare-class-small.csv"
BOTH = pytest.mark.parametrize("search", ["additive", "mixture"])


def exclusive_or(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    x, y, noise = rng.normal(size=(3, rows))
    return pd.DataFrame({"x": x, "y": y, "noise": noise, "c": np.where(x * y > 0, "same", "other")})


def naive_rows(rows, seed=0, share=0.3):
    """Three signs that are independent given the class, and each right 80% of the time."""
    rng = np.random.default_rng(seed)
    c = rng.random(rows) < share
    signs = {name: (c ^ (rng.random(rows) < 0.2)).astype(float) for name in "abd"}
    return pd.DataFrame(signs | {"c": c.astype(int)})


def report(model):
    return model.provenance["report"]


def predictions(table, rows=None, **options):
    model = pgmio.learn(table, target="c", **options)
    return pgmio.Engine(model).predict(table if rows is None else rows)


def coded(classes, rows=300):
    rng = np.random.default_rng(0)
    c = rng.integers(classes, size=rows)
    variables = (
        Variable("word", list("abcd")),
        Variable("number", range(9), cuts=np.arange(8) ** 2),
        Variable("c", range(classes)),
    )
    codes = [(c + rng.integers(-1, 2, rows)) % 4, (c + rng.integers(4, size=rows)) % 9, c]
    return Dataset(variables, np.array(codes, np.int16), rng.random(rows) + 0.5)


def test_lbfgs_finds_the_bottom_of_rosenbrocks_valley():
    best, _ = minimize(lambda x: (rosen(x), rosen_der(x)), np.zeros(5), 1e-14, 200, Clock())
    assert best == pytest.approx(np.ones(5), abs=1e-4)


@pytest.mark.parametrize("classes", [3, 8, 11])
def test_the_additive_model_is_logistic_regression_on_its_features(classes):
    data = coded(classes)
    data.codes[0, ::7] = -1
    rows, attributes = f.rows_of(data), data.variables[:-1]
    counts = f.class_counts(rows, f.state_offsets(attributes)[-1], classes)
    features = relevance.by_relevance(f.features_for(attributes, counts), counts)
    matrix = np.zeros((len(counts), features.size))
    matrix[np.arange(len(counts)).repeat(np.diff(features.entry_at)), features.columns] = (
        features.values
    )
    X = matrix[rows.cells].sum(axis=1)[:, 1:]
    # Each class has a tenth of a case more, at the features' means.
    means = np.tile((features.shares @ matrix)[1:], (classes, 1))
    peer = LogisticRegression(C=1 / 3, tol=1e-10, max_iter=1000)
    peer.fit([*X, *means], [*rows.classes, *range(classes)], [*rows.weights, *[0.1] * classes])
    coefficients, _ = additive.fit(features, rows, classes, 3.0, Clock(), tolerance=1e-9)
    ours = additive.scores_of(features, coefficients, classes).posteriors(rows)
    assert ours == pytest.approx(peer.predict_proba(X), abs=1e-3)


@pytest.mark.parametrize("owners", [[0, 1, 2], [0, 0, 0, 1, 2, 2]])
def test_the_network_has_the_scores_posterior_and_the_classes_shares(owners):
    data, owners = coded(3), np.array(owners)
    rows, states = f.rows_of(data), f.state_offsets(data.variables[:-1])[-1]
    scores = f.Scores(np.random.default_rng(1).normal(size=(states, len(owners))), owners)
    shares = scores.posteriors(rows).mean(axis=0)
    counts = f.class_counts(rows, states, 3)
    model = as_network(scores, shares, counts, data.variables, len(owners) > 3)
    expected = softmax(scores.table[rows.cells].sum(axis=1), axis=1) @ np.eye(3)[owners]
    table = {
        v.name: np.array(v.states)[own] for v, own in zip(data.variables, data.codes, strict=True)
    }
    assert pgmio.Engine(model).predict(table) == pytest.approx(expected, rel=1e-9)
    assert model.table("c").p == pytest.approx(expected.mean(axis=0), abs=0.01)


def test_the_default_takes_the_mixture_only_where_it_pays():
    model = pgmio.learn(exclusive_or(), target="c")
    assert report(model)["search"] == "mixture"
    assert model.variables["c_component"].latent
    assert set(model.arcs) == {
        ("c", "c_component"),
        *(("c_component", v) for v in ("x", "y", "noise")),
    }
    assert pgmio.Engine(model).score(exclusive_or(seed=1))["accuracy"] > 0.92
    plain = pgmio.learn(naive_rows(3000), target="c")
    assert set(plain.arcs) == {("c", name) for name in "abd"}


@pytest.mark.parametrize("search", [None, "additive", "mixture"])
def test_a_rare_class_and_a_useless_feature(search):
    model = pgmio.learn(RARE, target="y", search=search, strict=True)
    assert pgmio.Engine(model).predict(RARE)[:, 1] == pytest.approx(0.05, abs=0.005)
    assert pgmio.Engine(model).posterior("y")["yes"] == pytest.approx(0.05, abs=0.005)


def among_noise(rows, intercept, seed):
    """Four of 154 columns tell about the class. The table, and each row's true risk."""
    rng = np.random.default_rng(seed)
    causes = [rng.integers(4, size=rows), rng.random(rows) < 0.25, rng.random(rows) < 0.05]
    codes = np.column_stack([*causes, rng.integers(3, size=(rows, 151))])
    risks = expit(intercept + codes[:, :4] @ [0.45, 1.1, 2, 0.3])
    table = pd.DataFrame(np.array([*"abcd"])[codes]).add_prefix("x")
    return table.assign(c=1 * (rng.random(rows) < risks)), risks


@pytest.mark.parametrize(("rows", "intercept"), [(5_000, -5.9), (500, -2)])
def test_many_useless_attributes_do_not_flatten_the_useful_ones(rows, intercept):
    new, risks = among_noise(5_000, intercept, seed=10)

    def loss(p):
        return -(risks * np.log(p) + (1 - risks) * np.log1p(-p)).mean()

    gains = []
    for seed in range(3):
        p = predictions(among_noise(rows, intercept, seed)[0], new)[:, 1]
        riskiest = np.argsort(-p)[:100]
        assert p[riskiest].mean() == pytest.approx(risks[riskiest].mean(), rel=0.35)
        gains.append((loss(risks.mean()) - loss(p)) / (loss(risks.mean()) - loss(risks)))
    assert np.mean(gains) > 0.65


def test_inclusion_probabilities_agree_with_numerical_integration():
    tables = [[[60, 40], [40, 60]], [[50, 45], [50, 55]], [[40, 25], [30, 35], [30, 40]]]
    tests = [chi2_contingency(table, False, "log-likelihood") for table in tables]
    widths = 1 + relevance._SLABS
    factors = np.array(
        [(chi2.pdf(g / widths, df) / widths).mean() / chi2.pdf(g, df) for g, _, df, _ in tests]
    )

    def joint(share):
        each = 1 - share + share * factors
        return np.append(1, share * factors / each) * each.prod()

    total, *included = quad_vec(joint, 0, 1)[0]
    counts = np.vstack([[100, 100], *([*table, [0, 0]] for table in tables)]).astype(float)
    found = relevance.inclusion_probabilities(counts, np.array([0, 1, 4, 7, 11]))
    assert found == pytest.approx(included / total, abs=0.01)


def test_a_mixture_for_a_class_that_most_batches_would_lack():
    rng = np.random.default_rng(0)
    c = rng.random(20_000) < 0.003
    table = {name: (rng.normal(size=len(c)) + c).round(1) for name in "abd"} | {"c": c}
    p = predictions(table, search="mixture")[:, 1]
    assert p.mean() == pytest.approx(c.mean(), rel=0.05)
    assert p[c].mean() > 5 * c.mean()


def test_dfe_says_when_its_probabilities_are_off():
    with pytest.warns(pgmio.PgmioWarning, match=r"18\.\d% on average, and 5\.0%.*additive"):
        pgmio.learn(RARE, target="y", search="hgc", estimate="dfe")
    pgmio.learn(RARE, target="y", search="hgc", strict=True)
    pgmio.learn(PENGUINS, target="species", search="hgc", estimate="dfe", strict=True)


@pytest.mark.parametrize(("empty", "error"), [(0, 0.03), (0.3, 0.05)])
def test_any_part_of_a_row_gets_about_the_true_posterior(empty, error):
    table = naive_rows(20_000, share=0.1)
    table[list("abd")] = table[list("abd")].mask(
        np.random.default_rng(1).random((20_000, 3)) < empty
    )
    engine = pgmio.Engine(pgmio.learn(table, target="c"), accept="partial-evidence")
    for signs in range(4):
        odds = 4**signs / 9
        found = engine.posterior("c", dict.fromkeys("abd"[:signs], 1))["1"]
        assert found == pytest.approx(odds / (1 + odds), abs=error)


@BOTH
def test_only_the_seed_and_the_contents_decide_the_model(search):
    table = exclusive_or(200)
    expected = predictions(table, search=search, threads=1)
    shuffled = table.sample(frac=1, random_state=0)[table.columns[::-1]]
    found = predictions(shuffled, table, search=search, threads=2)
    assert found == pytest.approx(expected, rel=1e-12)


@BOTH
def test_sampling_weights_shift_the_shares_and_add_no_evidence(search):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(3, size=(300, 8)), columns=list("abdefghc"))
    table["c"] %= 2
    table["w"] = np.where(table["c"], 3000.0, 1000.0)
    p = predictions(table, search=search, sampling_weights="w")[:, 1]
    assert p.mean() == pytest.approx(np.average(table["c"], weights=table["w"]), abs=0.03)
    assert p.std() < 0.08


@BOTH
@pytest.mark.parametrize("scale", [0.37, 1e3, 1e12])
def test_a_table_of_counts_gives_its_own_frequencies(search, scale):
    counts = np.array([900, 100, 500, 500]) * scale
    table = {"x": list("aabb"), "c": [0, 1, 0, 1], "n": counts}
    with events.collecting():
        p = predictions(table, search=search, weights="n")[:, 1]
    assert p == pytest.approx([0.1, 0.1, 0.5, 0.5], abs=0.015)


def test_a_large_table_is_tuned_on_a_sample(monkeypatch):
    monkeypatch.setattr(regression, "_MOST_TUNING_ROWS", 500)
    monkeypatch.setattr(f, "_MOST_SCORES", 1)
    model = pgmio.learn(exclusive_or(4000), target="c")
    assert model.table("c").counts.sum() == pytest.approx(4000)
    assert pgmio.Engine(model).score(exclusive_or(seed=1))["accuracy"] > 0.95


def test_an_empty_cell_is_a_state_only_where_it_tells_about_the_class(tmp_path):
    table, rng = naive_rows(1000), np.random.default_rng(1)
    table["a"] = table["a"].mask(rng.random(1000) < 0.2)
    table["test"] = pd.Series(rng.normal(size=1000)).where(
        table["c"] ^ (rng.random(1000) < 0.02) > 0
    )
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    run = pgmio_cli("learn", path, "--target", "c", "--folds", 2, "--out", tmp_path / "m.json")
    model = pgmio.load(tmp_path / "m.json")
    assert [name for name, v in model.variables.items() if v.missing] == ["test"]
    assert "empty is a state  test" in run.out
    assert report(model)["cross_validation"]["accuracy"] > 0.97
    assert pgmio.learn(path, target="c", missing="unobserved").variables["test"].missing is None


@pytest.mark.parametrize("classes", [2, 5])
def test_the_test_of_empty_cells_is_the_g_test(classes):
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(40):
        c = rng.integers(classes, size=400)
        is_empty = rng.random(400) < 0.3 + 0.3 * rng.random() * (c == 0)
        p = chi2_contingency(pd.crosstab(is_empty, c), False, "log-likelihood").pvalue
        if not 0.0007 < p < 0.0013:
            verdicts.add(found := tell_about_class(is_empty, c, np.ones(400)))
            assert found == (p < 0.001)
    assert verdicts == {True, False}


@BOTH
@pytest.mark.parametrize(
    "table",
    [
        {"x": ["a", "b"], "c": ["no", "yes"]},
        {"x": ["a"] * 40, "c": ["no", "yes"] * 20},
        {"c": ["no", "yes"] * 20},
        {"x": np.arange(-20, 20) * 1e300, "c": ["no"] * 20 + ["yes"] * 20},
        {"x": np.arange(40) * 5e-324, "c": ["no"] * 39 + ["yes"]},
        {"x": list("ab") * 20, "c": pd.Categorical(["no", "yes"] * 20, ["never", "no", "yes"])},
        {"c_component": list("ab") * 20, "c": ["no", "yes"] * 20},
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_tables(table, search):
    with events.collecting():
        model = pgmio.learn(table, target="c", search=search, keep=list(table))
        found = pgmio.Engine(model).score(table)
    assert found["log_loss"] < found["baseline"]["log_loss"] + 0.01


def test_no_component_stands_for_one_row():
    model = pgmio.learn(exclusive_or(24), target="c", search="mixture")
    assert len(model.variables["c_component"].states) <= 24 // 4


def test_the_budget_takes_components_and_then_bins():
    sizes = [
        pgmio.info(pgmio.learn(PENGUINS, target="island", search=search, max_size=most))[
            "effective_size"
        ]
        for search, most in (("mixture", 1000), (None, 100))
    ]
    assert 800 < sizes[0] <= 1000
    assert sizes[1] <= 100
    with pytest.raises(pgmio.OptionError, match="too small"):
        pgmio.learn(PENGUINS, target="island", max_size=10)


@pytest.mark.parametrize("search", [None, "mixture"])
def test_no_time_still_gives_a_model(search):
    with pytest.warns(pgmio.PgmioWarning, match="time ran out"):
        model = pgmio.learn(PENGUINS, target="species", search=search, time_limit=0)
    assert pgmio.Engine(model).score(PENGUINS)["accuracy"] > 0.7


@BOTH
def test_options_that_do_not_apply_are_refused(search):
    for option in ({"estimate": "fe"}, {"smoothing": 1}, {"max_parents": 2}, {"bootstrap": 3}):
        with pytest.raises(pgmio.OptionError, match="does not apply to search="):
            pgmio.learn(PENGUINS, target="species", search=search, **option)
    with pytest.raises(pgmio.OptionError, match="needs"):
        pgmio.learn(PENGUINS, search=search)


@pytest.mark.parametrize("suffix", ["json", "xml", "bif", "xdsl", "net", "dne"])
def test_a_mixture_is_an_ordinary_network(suffix, tmp_path):
    table = exclusive_or(100)
    model = pgmio.learn(table, target="c", search="mixture")
    with events.collecting():
        pgmio.save(model, tmp_path / f"m.{suffix}")
    engine = pgmio.Engine(pgmio.load(tmp_path / f"m.{suffix}"))
    assert engine.predict(table) == pytest.approx(pgmio.Engine(model).predict(table))
    assert engine.posterior("c", {"x": 1.2, "y": 0.9})["same"] > 0.8


@needs_shared
@pytest.mark.parametrize("name", ["sick", "hypothyroid"])
def test_real_tables_with_a_rare_class(name):
    path = SHARED / "data" / "uci" / f"{name}.arff"
    with events.collecting():
        model = pgmio.learn(path, target="Class", folds=2)
        found, means = (
            pgmio.Engine(model).score(path),
            pgmio.Engine(model).predict(path).mean(axis=0),
        )
    shares = np.sum(found["confusion"], axis=1) / found["rows"]
    assert means[shares > 0.01] == pytest.approx(shares[shares > 0.01], rel=0.1)
    assert report(model)["cross_validation"]["log_loss"] < found["baseline"]["log_loss"] / 3


def test_the_mixtures_steps_do_not_grow_with_thousands_of_states():
    """Each step visits every state, so as many steps as rows would make the time quadratic."""

    def fitted(states):
        rng = np.random.default_rng(0)
        a, b = rng.integers(2, size=(2, 4 * states))
        table = {"zip": np.char.add("z", (np.arange(4 * states) % states).astype(str))}
        table = pd.DataFrame(table | {"a": a, "b": b, "c": a ^ b})
        calls = []
        with events.on_progress(lambda doing, _: calls.append(doing)):
            model = pgmio.learn(table, target="c", keep=["zip"], threads=1)
        p = pgmio.Engine(model).predict(table.assign(a=1 - a), "c")
        assert (np.asarray(p).argmax(axis=1) != table["c"]).mean() > 0.99
        return calls.count("Fitting the mixture")

    assert 0 < fitted(8_000) <= fitted(2_000)
