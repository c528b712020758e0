"""`effect` against published studies, worked numbers and simulated truths."""

import re

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import pgmio
from pgmio.core.machine import single_threaded_blas
from pgmio.engines.analysis.causal import estimator, terms
from pgmio.engines.analysis.causal.regression import Problem, regress
from tests.support.cli import pgmio_cli
from tests.support.places import CASES, SHARED, needs_shared

TABLES = CASES / "tables"


def logistic(x):
    return 1 / (1 + np.exp(-x))


def study(rows=4000, seed=0):
    """The effect is 2 on average, and 2 + x for one row."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    a = 1 * (rng.random(rows) < logistic(x + np.abs(z) - 1))
    y = 2 * x + 2 * np.abs(z) + a * (2 + x) + rng.normal(size=rows)
    return pd.DataFrame({"x": x.round(4), "z": z.round(4), "a": a, "y": y.round(4)})


def estimate(table, **options):
    return pgmio.effect(table, "a", "y", **{"adjust": "x,z", **options})


def holds(found, truth, widest):
    """Within half as much again as the interval, which is narrow."""
    return abs(found.effect - truth) < 0.75 * (found.high - found.low) < widest


def code_of(table, *ends, **options):
    with pytest.raises(pgmio.PgmioError) as caught:
        pgmio.effect(table, *ends or "ay", **options)
    return caught.value.code, str(caught.value)


@needs_shared
def test_nhefs_agrees_with_hernan_and_robins():
    table, tiers = SHARED / "data/causal/nhefs.csv", "* < qsmk < wt82_71, death"
    found = pgmio.effect(table, "qsmk", "wt82_71", tiers=tiers)
    assert (found.effect, found.low, found.high) == pytest.approx((3.5, 2.5, 4.5), abs=0.2)
    assert len(found.adjusted_for) == 9
    found = pgmio.effect(table, "qsmk", "death", tiers=tiers)
    assert found.low < 0 < found.high < 0.05


def test_the_cases():
    found = pgmio.effect(TABLES / "thin-strata.csv", "drug", "event", tiers="*<drug<event")
    assert abs(found.effect) < 0.02
    found = pgmio.effect(TABLES / "open-direction.csv", "drug", "recover", tiers="severe<drug<*")
    assert found.effect == pytest.approx(0.1, abs=0.01)
    found = pgmio.effect(TABLES / "weak-trial.csv", "drug", "recover", adjust="none")
    assert (found.effect, found.low, found.high) == pytest.approx((0.08, 0.02, 0.14), abs=0.003)
    graph = TABLES / "hidden-cause.txt"
    code, text = code_of(TABLES / "hidden-cause.csv", "course", "hired", structure=graph)
    assert (code, '"motivation"' in text) == ("not-identified", True)


def test_those_who_lack_overlap_are_named_and_the_treated_have_it():
    arguments = TABLES / "no-overlap.csv", "drug", "death"
    code, text = code_of(*arguments, adjust="child")
    assert (code, '"child" = 1' in text, "treated=True" in text) == ("poor-overlap", True, True)
    assert abs(pgmio.effect(*arguments, adjust="child", treated=True).effect) < 0.005
    assert pgmio.effect(*arguments, adjust="child", accept=code).overlap == pytest.approx(0.6, 0.01)
    table = study()
    table.loc[table.x > 1, "a"] = 1
    assert re.search(r'"x" >= (0\.99|1\.0)', code_of(table, adjust="x,z")[1])
    assert code_of(table, adjust="x,z", treated=True)[0] == "poor-overlap"


def test_a_number_is_not_binned():
    rng = np.random.default_rng(0)
    age = rng.normal(size=50_000)
    a, y = (1 * (rng.random(50_000) < logistic(age - shift)) for shift in (0, 1))
    assert holds(estimate({"x": 50 + 10 * age, "a": a, "y": y}, adjust="x"), 0, 0.015)


def test_a_trial_gives_newcombes_worked_interval():
    """Newcombe (1998), example (a): 56/70 against 48/80."""
    table = {"a": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": [56, 14, 48, 32]}
    found = estimate(table, adjust="none", weights="n")
    assert (found.effect, found.low, found.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=0.002)
    assert (found.means, found.ratio) == (pytest.approx({"0": 0.6, "1": 0.8}), pytest.approx(4 / 3))


def test_an_arm_without_events_has_an_interval():
    found = estimate({"a": [1] * 20 + [0] * 10, "y": [1] * 6 + [0] * 24}, adjust="none")
    assert (found.means["0"], found.ratio) == (0, None)
    assert found.means_high["0"] == pytest.approx(0.2775, abs=1e-4)  # Wilson's, for 0 of 10


def test_simpsons_kidney_stones():
    """Charig and others (1986): open surgery looks worse, and is better by 0.054."""
    table = {"large": [0] * 4 + [1] * 4, "a": [1, 1, 0, 0] * 2, "y": [1, 0] * 4}
    table["n"] = [81, 6, 234, 36, 192, 71, 55, 25]
    assert estimate(table, adjust="none", weights="n").effect == pytest.approx(-0.0457, abs=1e-4)
    assert estimate(table, adjust="large", weights="n").effect == pytest.approx(0.054, abs=0.005)
    assert code_of(table, adjust="none")[0] == "unused-weights"


def test_the_average_effect_and_that_on_the_treated():
    table = study()
    found = estimate(table)
    assert holds(found, 2, 0.2)
    assert [(b.before > 0.5, b.after < 0.1) for b in found.balance if b.variable == "x"] == [(1, 1)]
    assert found.ratio is None
    assert holds(estimate(table, treated=True), 2 + table.x[table.a == 1].mean(), 0.25)


def test_the_tables_order_units_and_threads_change_nothing():
    table, found = study(1000), estimate(study(1000))
    assert estimate(table.sample(frac=1, random_state=1)[[*"yazx"]], threads=1) == found
    other = estimate(table.assign(x=table.x * 1e6, y=table.y * 1e-3))
    assert other.effect == pytest.approx(found.effect * 1e-3, 1e-3)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_blas_has_one_thread_meanwhile_and_gets_its_own_back(monkeypatch):
    seen, regress = set(), estimator.regress
    monkeypatch.setattr(estimator, "regress", lambda *a: seen.update(blas_threads()) or regress(*a))
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        estimate(study(300))
        assert seen <= {1}
        assert blas_threads() == before
        first, second = single_threaded_blas(), single_threaded_blas()  # as in two threads
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_many_useless_confounders_do_not_shrink_the_slopes_of_the_others():
    rng, weights = np.random.default_rng(0), np.repeat([1.0, 0.0], 500)
    x = rng.integers(2, size=(100, 1_000))
    means = 3 * x[0] + 2 * x[1]
    problem = Problem([terms.categorical(c, weights) for c in x], rng.normal(means, 2), 0)
    errors = regress(problem, weights, np.arange(500, 1_000)).ravel() - means[500:]
    # Least squares has 0.024 with the two columns alone, and 1 with all of them.
    assert (errors**2).mean() < 0.15


def test_an_interaction_and_a_threshold_that_confound_are_found():
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, 6000))
    score = 2 * np.tanh(x * z) + 2 * (x > 0.7)
    a = 1 * (rng.random(6000) < logistic(0.7 * score))
    assert holds(estimate({"x": x, "z": z, "a": a, "y": rng.normal(score)}), 0, 0.1)


@pytest.mark.parametrize("column", ["x", "a", "y"])
def test_cells_that_are_empty_at_random(column):
    table = study(8000)
    is_high = table.x > 0 if column == "y" else table.y > 3
    table[column] = table[column].mask(np.random.default_rng(1).random(8000) < 0.1 + 0.6 * is_high)
    found = estimate(table)
    assert holds(found, 2, 0.3)
    assert (found.rows, found.complete_rows) == (8000, table[column].count())


def test_rows_that_lack_both_the_cause_and_the_outcome_are_no_obstacle():
    table = study()
    table.loc[::3, ["a", "y"]] = np.nan
    assert holds(estimate(table), 2, 0.3)


def test_a_site_that_is_written_as_a_number_is_adjusted_for():
    rng = np.random.default_rng(0)
    site = rng.integers(60, size=4000)
    level = rng.normal(size=60)[site]
    a = 1 * (rng.random(4000) < logistic(0.8 * level))
    assert holds(estimate({"x": site, "a": a, "y": rng.normal(level)}, adjust="x"), 0, 0.12)


def test_a_confounder_that_a_group_never_has_is_refused():
    table = study()
    table["z"] = table.z.mask(table.x > 0.5)
    code, text = code_of(table, adjust="x,z")
    assert (code, '"x" >= 0.5' in text, "missing=" in text) == ("poor-overlap", True, True)
    assert estimate(table, missing={"z": "state"}).complete_rows == len(table)


def test_sampling_weights_restore_the_population():
    table = study(12_000)
    table["w"] = np.where(table.x > 0, 1.0, 5.0)
    drawn = table[np.random.default_rng(2).random(len(table)) < 1 / table.w]
    assert holds(estimate(drawn, sampling_weights="w"), 2, 0.3)
    assert estimate(drawn.drop(columns="w")).low > 2.3


def test_a_cluster_trial_has_the_interval_of_its_clusters_means():
    from scipy import stats

    rng, unit = np.random.default_rng(0), np.arange(40).repeat(25)
    table = {"unit": unit, "a": unit % 2, "y": rng.normal(size=40)[unit] + rng.normal(size=1000)}
    means = table["y"].reshape(40, 25).mean(axis=1)
    expected = stats.ttest_ind(means[1::2], means[::2]).confidence_interval()
    found = estimate(table, adjust="none", clusters="unit")
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.015)


def test_several_arms_and_named_states():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    arm = np.digitize(x + rng.logistic(size=6000), [-1, 1])
    grade = np.digitize(x + arm + rng.normal(size=6000), [0, 1.5])
    table = {"x": x, "a": np.array([*"pqr"])[arm], "y": np.array([*"ABC"])[grade]}
    found = estimate(table, adjust="x")
    assert found.means == pytest.approx({"p": 0.144, "q": 0.362, "r": 0.638}, abs=0.025)
    found = pgmio.effect(table, "a=q", {"y": "A"}, adjust="x")
    assert (found.states, found.outcome_state) == (("q", "p"), "A")
    assert holds(found, 0.24 - 0.5, 0.06)


GRAPH = {"a": ["x", "z"], "y": ["x", "z", "m"], "m": ["a"]}


@pytest.mark.parametrize(
    ("options", "code", "name"),
    [
        ({}, "no-adjustment", "a"),
        ({"structure": GRAPH, "adjust": "x,z,m"}, "descendant", "m"),
        ({"structure": GRAPH, "adjust": "x"}, "back-door", "z"),
        ({"tiers": "x,z<a<*", "adjust": "m"}, "descendant", "m"),
        ({"tiers": "x<a,z<y"}, "open-direction", "z"),
        ({"tiers": "y<a"}, "no-path", "y"),
        ({"structure": {"a": ["y"]}}, "no-path", "y"),
        ({"structure": {"p": ["q"]}}, "no-shared-column", "p"),
        ({"structure": {"a": ["u"], "m": ["a"], "y": ["m", "u"]}}, "no-back-door", "m"),
        ({"structure": {"x": ["y"]}}, "unknown-variable", "a"),
    ],
)
def test_bad_knowledge_is_refused_by_name(options, code, name):
    found, text = code_of(study(200).assign(m=[0, 1] * 100), **options)
    assert (found, f'"{name}"' in text) == (code, True)


def test_a_cause_with_one_state_or_few_rows_is_refused():
    assert code_of(study(200).assign(a=1), adjust="x")[0] == "one-state"
    assert code_of(study(200).assign(a=[1] * 3 + [0] * 197), adjust="x")[0] == "too-few-rows"


def test_a_learned_graph_serves_only_with_known_directions():
    table = TABLES / "open-direction.csv"
    assert code_of(table, "drug", "recover", structure=pgmio.learn(table))[0] == "open-direction"
    model = pgmio.learn(table, tiers="severe<drug<recover")
    assert pgmio.effect(table, "drug", "recover", structure=model).adjusted_for == ["severe"]


def test_the_command_prints_draws_and_has_the_keys(tmp_path):
    study(500).rename(columns={"x": "<b>$x$"}).to_csv(path := tmp_path / "t.csv", index=False)
    command = "effect", path, "--cause", "a", "--outcome", "y", "--tiers", "*<a<y"
    found = pgmio_cli(*command, "--json", "--strict").json
    assert found.keys() >= {"effect", "low", "high", "means", "ratio", "ratio_low", "ratio_high"}
    assert (found["adjusted_for"], found["overlap"] > 0.95) == (["<b>$x$", "z"], True)
    assert "difference" in pgmio_cli(*command, "--out", tmp_path / "e.svg").out
    assert "&lt;b&gt;$x$" in (tmp_path / "e.svg").read_text("utf-8")
