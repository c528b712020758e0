"""Covariates by three steps, distal outcomes and direct effects, against a known truth."""

import numpy as np
import pandas as pd
import pytest

import pgmio
from tests.support.cli import pgmio_cli
from tests.support.places import SHARED, needs_shared
from tests.support.surveys import classes_with_outcomes

TWO = {"kind": "nb", "components": 2}


@needs_shared
def test_bch_gives_stepmixs_means():
    model = pgmio.learn(SHARED / "data/surveys/cheating.csv", **TWO, distal=["GPA"])
    means = model.report.to_pandas("distal")["estimate"]
    assert means.tolist() == pytest.approx([2.463, 1.631], abs=1e-3)


def test_outcomes_and_covariates_are_not_attenuated(tmp_path):
    classes_with_outcomes(0, 6_000).to_csv(path := tmp_path / "rows.csv", index=False)
    flags = "--kind nb --classes 2 --covariates age --steps 3 --distal pay --distal job -o"
    done = pgmio_cli("learn", path, *flags.split(), tmp_path / "m.json")
    assert "That pay is alike in all classes" in done.out
    report = pgmio.load(tmp_path / "m.json").report
    distal, slope = report.to_pandas("distal"), report.to_pandas("coefficients").iloc[1]
    assert (abs(distal["estimate"] - [10, 12, 0.7, 0.4, 0.3, 0.6]) < 3 * distal["se"]).all()
    assert abs(slope["estimate"] - 1) < 3 * slope["se"] < 0.25
    assert (report.to_pandas("distal_tests")["p"] < 1e-6).all()


def test_direct_effects_take_items_that_are_named_like_a_slices_copies():
    rows = classes_with_outcomes(1, 500)[[*"abcde"]]
    names = {"a": "q", "b": "q[1]", "c": "q_0", "d": "class[0]", "e": "q[1]_2"}
    plain = pgmio.learn(rows, **TWO, require=[("a", "b")]).rename(names)
    model = pgmio.learn(rows.rename(columns=names), **TWO, require=[("q", "q[1]")])
    for name in plain.variables:
        assert model.parents(name) == plain.parents(name)
        assert model.table(name).p == pytest.approx(plain.table(name).p)
    for part in ("estimates", "standard_errors"):
        for key in ("items", "direct_effects"):
            found, expected = (m.report[part][key] for m in (model, plain))
            assert found.keys() == expected.keys()
            assert all(np.allclose(found[name], expected[name], atol=1e-5) for name in found)


def test_a_direct_effect_takes_up_a_residual():
    rows = classes_with_outcomes(1, 4_000)[[*"abcde"]]
    copies = np.random.default_rng(0).random(len(rows)) < 0.5
    rows = pd.DataFrame(rows.assign(b=np.where(copies, rows["a"], rows["b"])))
    plain, model = (pgmio.learn(rows, **TWO, **more) for more in ({}, {"require": [("a", "b")]}))
    fits = plain.report["fit"], model.report["fit"]
    assert fits[1]["parameters"] == fits[0]["parameters"] + 2
    assert fits[1]["g2"] < 2 * fits[1]["df"] < fits[0]["g2"]
    assert fits[1]["log_likelihood"] == pytest.approx(pgmio.Engine(model).log_prob(rows).sum())
    assert model.table("b").p[0, :, 1] == pytest.approx([0.1, 0.6], abs=0.06)
