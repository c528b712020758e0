"""Models as values: building, reading and editing them from Python."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import pgmio
from pgmio import BayesNet, DecisionGraph, LatentClass, Variable
from pgmio.model.variable import find_state
from tests.support.builders import chest_clinic, parity, two_classes
from tests.support.strategies import models

STATES = {"a": ["a0", "a1"], "b": ["b0", "b1", "b2"], "c": ["c0", "c1"]}
ROWS = [[x, 1 - x] for x in (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)]
GIVENS = [(a, b) for a in STATES["a"] for b in STATES["b"]]


def with_c(table):
    tables = {"a": [0.5, 0.5], "b": {"b2": 0.5, "b0": 0.2, "b1": 0.3}, "c": table}
    return BayesNet(STATES, tables, parents={"c": ["a", "b"]})


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        np.reshape(ROWS, (2, 3, 2)),
        dict(reversed(list(zip(GIVENS, ROWS, strict=True)))),
        {
            a: {
                b: {"c1": ROWS[3 * i + j][1], "c0": ROWS[3 * i + j][0]}
                for j, b in enumerate(STATES["b"])
            }
            for i, a in enumerate(STATES["a"])
        },
    ],
)
def test_every_way_of_writing_a_table_means_the_same(table):
    model = with_c(table)
    assert model.table("c")["a1"]["b0"]["c0"] == model.table("c")["a1", "b0"]["c0"] == 0.4
    assert model.table("b") == model.table("b")[()] == {"b0": 0.2, "b1": 0.3, "b2": 0.5}
    assert model.to_dict()["tables"][2]["rows"][3] == {"given": ["a1", "b0"], "p": [0.4, 0.6]}
    assert with_c(model.table("c")) == model


def test_editing_makes_a_new_model():
    model = chest_clinic().replace(elimination_order=list(chest_clinic().variables))
    edited = model.with_table("lung", parents=[], p=[0.7, 0.3])
    assert (edited.parents("lung"), model.parents("lung")) == ((), ("smoke",))
    assert edited.elimination_order is None
    assert model.with_table("lung", p=[[0.5, 0.5]] * 2).elimination_order is not None
    larger = model.with_variable("cough", ["no", "mild", "bad"], parents=["bronc"])
    assert larger.table("cough")["yes"]["bad"] == pytest.approx(1 / 3)
    relabelled = model.with_variable(model.variables["dysp"].replace(label="Short of breath"))
    assert relabelled.table("dysp") == model.table("dysp")
    assert two_classes(2).with_variable("y", [0, 1]).parents("y") == ("c",)


def test_nothing_in_a_model_can_be_changed():
    source, meta = np.array([0.5, 0.5]), {"tags": ["x"]}
    model = BayesNet([Variable("a", [0, 1], meta=meta)], {"a": source}, meta=meta)
    source[0], meta["tags"][0] = 9, "changed"
    model.to_dict()["meta"]["tags"].append("y")
    assert (model.table("a")[0], model.meta) == (0.5, {"tags": ["x"]})
    for change in (
        lambda m: setattr(m, "name", "x"),
        lambda m: setattr(m.variables["a"], "states", ()),
        lambda m: m.variables.pop("a"),
        lambda m: m.meta["tags"].append("y"),
        lambda m: m.table("a").p.fill(0),
    ):
        for each in (model, pickle.loads(pickle.dumps(model))):
            with pytest.raises((AttributeError, TypeError, ValueError)):
                change(each)


@given(models(decorated=True))
def test_equal_models_hash_alike_and_survive_pickling(model):
    copy = pickle.loads(pickle.dumps(model))
    assert (copy, hash(copy)) == (model, hash(model))
    assert model.replace(name=f"{model.name}!") != model


def test_sizes_follow_the_formulas():
    sizes = [
        (m.parameters, pgmio.info(m)["effective_size"])
        for m in (chest_clinic(), two_classes(5), parity(8))
    ]
    assert sizes == [(18, 40), (11, 22), (15, 30)]


def test_a_constructor_lists_every_fault():
    with pytest.raises(pgmio.ModelError) as caught:
        BayesNet(
            STATES,
            {"a": [[0.5, 0.4], [1, 0]], "b": [[1, 0]] * 2},
            parents={"a": ["c"], "c": ["a"], "b": ["a"]},
            target="d",
        )
    assert {fault.code for fault in caught.value.faults} == {
        "cycle",
        "bad-sum",
        "wrong-shape",
        "missing-table",
        "unknown-variable",
    }
    assert pickle.loads(pickle.dumps(caught.value)).faults == caught.value.faults


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: Variable("x", "ab"), "a list of at least one state"),
        (lambda: Variable("x\n", [1]), "control character"),
        (lambda: Variable("x", [1, 1.0]), '"1" appears 2 times'),
        (lambda: Variable("x", [0, 1, 2], cuts=[2, 1]), "strictly ascending"),
        (lambda: Variable("x", [0, 1], cuts=[math.inf]), "finite"),
        (lambda: Variable("x", [0, 1], cuts=[5], range=[6, None]), "hold every cut"),
        (lambda: Variable("x", ["gap", "b"], missing="gap"), "must name the last state"),
        (lambda: Variable("x", [0], meta={"at": math.nan}), "not a JSON value"),
        (lambda: LatentClass({"a": [0]}, {"a": [1]}), "one latent variable, not 0"),
        (
            lambda: two_classes(2).with_table("x0", parents=[], p=[1, 0]),
            "latent-class model they must be",
        ),
        (lambda: DecisionGraph({"a": [0]}, {"a": [[1], [1]]}), "a root has one node"),
        (
            lambda: parity(2).replace(successors={"b1": [[0, 0]]}),
            'variable "b1", node 1: no node leads',
        ),
        (lambda: parity(2).replace(successors={"b1": [[0, 2]]}), "leads to node 2"),
    ],
)
def test_what_is_not_valid_cannot_be_built(build, words):
    with pytest.raises(pgmio.ModelError, match=words):
        build()


def test_a_value_finds_its_state_by_name_then_number_then_bin():
    heat = Variable("heat", ["cool", "mild", "30"], cuts=[12.5, 24], range=[-50, None])
    values = ["mild", 12.4999, "12.5", 24, 30.0, -50, -51, "warm", math.nan]
    assert [find_state(heat, value) for value in values] == [1, 0, 1, 2, 2, 0, None, None, None]
    with pytest.raises(pgmio.UnknownNameError, match=r"outside the range -50\.\."):
        heat.index(-51)
    assert find_state(Variable("x", ["FALSE", "TRUE"]), True) == 1
    assert find_state(Variable("x", ["01", "1"]), "1.0") == 1
    assert find_state(Variable("x", ["01", "001"]), "1.0") is None
    assert find_state(Variable("x", ["low", "high"], values=[2, 7]), 7.0) == 1
    assert find_state(Variable("id", [2**63, 2**63 + 1]), f"{2**63 + 1}.0") == 1


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(pgmio.UnknownNameError, match='did you mean "smoke"'):
        chest_clinic().table("Smokes")
    assert chest_clinic().variables.get("nothing") is None


def test_labels_are_read_or_refused_but_never_ignored():
    model = with_c(ROWS)
    edited = model.with_table("a", p=pd.Series({"a1": 0.9, "a0": 0.1}))
    assert edited.table("a")["a1"] == 0.9
    turned = model.with_table("c", parents=["b", "a"], p=model.table("c"))
    assert turned.table("c")["b0", "a1"]["c0"] == 0.4
    with pytest.raises(pgmio.ModelError, match="labels would be ignored"):
        with_c(pd.DataFrame(ROWS, columns=["c1", "c0"]))


def test_states_and_parents_cannot_move_away_from_their_numbers():
    model = with_c(ROWS)
    with pytest.raises(pgmio.ModelError, match="states change places"):
        model.with_variable(Variable("a", ["a1", "a0"]))
    square = BayesNet(
        dict.fromkeys("abc", (0, 1)),
        {"a": ROWS[0], "b": ROWS[1], "c": ROWS[:4]},
        parents={"c": ["a", "b"]},
    )
    with pytest.raises(pgmio.ModelError, match="parents change places"):
        square.replace(parents={"c": ["b", "a"]})
    with pytest.raises(pgmio.ModelError, match="exists already"):
        model.with_variable("a", ["no", "yes"])


def test_counts_follow_their_rows():
    tables = {"a": [0.5, 0.5], "c": {"a1": [0.1, 0.9], "a0": [0.3, 0.7]}}
    arguments = {name: STATES[name] for name in "ac"}, tables
    model = BayesNet(*arguments, parents={"c": "a"}, counts={"c": {"a1": 10, "a0": 20}})
    assert model.table("c").counts.tolist() == [20, 10]
    assert model.replace(tables=tables).table("c").counts is None
    with pytest.raises(pgmio.ModelError, match="name the counts' rows too"):
        BayesNet(*arguments, parents={"c": "a"}, counts={"c": [10, 20]})
    with pytest.raises(pgmio.ModelError, match="must be a mapping"):
        BayesNet(*arguments, parents=[("a", "c")])


def test_a_document_may_hold_tuples_and_arrays():
    document = with_c(ROWS).to_dict()
    document["tables"][0]["rows"] = ({"given": (), "p": np.array([0.5, 0.5])},)
    assert pgmio.from_dict(document | {"$schema": "model.schema.json"}) == with_c(ROWS)


def test_a_name_that_is_not_text_stands_for_its_text():
    def build(a, b, c):
        tables = {a: [0.5, 0.5], b: ROWS[:2]}
        details = {"counts": {a: [4]}, "target": b, "elimination_order": [b, a]}
        network = BayesNet({a: [0, 1], b: [0, 1]}, tables, parents={b: [a]}, **details)
        graph = DecisionGraph(network.variables, tables, parents={b: a}, successors={b: [[0, 1]]})
        return network, graph, network.with_variable(c, [0, 1], parents=b).with_table(a, p=[1, 0])

    network, graph, _ = made = build(0, np.int64(1), 2.0)
    assert made == build("0", "1", "2")
    assert network.variables[1] is network.variables.get(1) is network.table(1).variable
    assert (1 in network.variables, network.parents(1), len(graph.nodes(1))) == (True, ("0",), 2)
    with pytest.raises(pgmio.UnknownNameError, match="unknown variable 7"):
        network.table(7)
    with pytest.raises(pgmio.ModelError, match='"1" appears 2 times'):
        BayesNet({1: [0, 1]}, {1: [1, 0], "1": [0, 1]})
