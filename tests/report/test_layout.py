from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmio.report.layout import Spacing, layer_graph, positions
from pgmio.report.layout_selection import choose_layout
from tests.support import strategies
from tests.support.builders import chest_clinic, network, parity, random_network, two_classes
from tests.support.places import needs_shared


def points_along(route):
    t = np.linspace(0, 1, 9)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.vstack([weights @ route[i : i + 4] for i in range(0, len(route) - 1, 3)])


def check_tidy(model, layout):
    """No box meets another, and each arc joins its two boxes without entering any."""
    corners = {n: (b.x, b.y, b.x + b.width, b.y + b.height) for n, b in layout.boxes.items()}
    assert list(corners) == list(model.variables)
    for a, b in combinations(corners.values(), 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
    low, high = np.split(np.array(list(corners.values())), 2, axis=1)
    assert low.min() > -1e-6
    assert (high.max(axis=0) < np.add((layout.width, layout.height), 1e-6)).all()
    assert set(layout.routes) == set(model.arcs)
    for arc, route in layout.routes.items():
        points = points_along(route)[1:-1, None]
        assert not ((points > low + 1e-6) & (points < high - 1e-6)).all(axis=2).any()
        for name, (x, y) in zip(arc, (route[0], route[-1]), strict=True):
            left, top, right, bottom = corners[name]
            assert left - 0.1 <= x <= right + 0.1
            assert top - 0.1 <= y <= bottom + 0.1


def uneven_sizes(model):
    rng = np.random.default_rng(0)
    return {name: tuple(rng.uniform(20, 300, 2)) for name in model.variables}


@given(strategies.models(most=14), st.integers(1, 4))
def test_boxes_of_any_size_are_laid_out_tidily(model, strips):
    layout = layer_graph(model, uneven_sizes(model), Spacing(strips=strips))
    check_tidy(model, layout)
    check_tidy(model, layout.transpose())


@needs_shared
@pytest.mark.parametrize("name", ["alarm", "hepar2", "andes"])
def test_public_networks_are_laid_out_tidily(name):
    model = network(name)
    check_tidy(model, choose_layout(model, uneven_sizes(model)))


def test_parents_stand_above_their_children():
    places = positions(chest_clinic())
    assert all(places[parent][1] + 50 < places[child][1] for parent, child in chest_clinic().arcs)


def test_a_shuffled_tree_has_no_crossings():
    numbers = np.random.default_rng(0).permutation(15) + 1
    model = random_network({str(i): [str(i // 2)] * int(i > 1) for i in numbers})
    places = positions(model)
    for (a, b), (c, d) in combinations(model.arcs, 2):
        if places[a][1] == places[c][1]:
            assert (places[a][0] - places[c][0]) * (places[b][0] - places[d][0]) >= 0


@pytest.mark.parametrize(
    "model", [two_classes(400), random_network(dict.fromkeys("abcdefghijklmnopqrstuvwxyz", ()))]
)
def test_a_wide_layer_is_wrapped(model):
    width, height = np.ptp(list(positions(model).values()), axis=0)
    assert height / 3 < width < 5 * height


def test_a_long_chain_is_folded_to_fit_a_screen():
    model = parity(40)
    layout = choose_layout(model, dict.fromkeys(model.variables, (110, 60)))
    check_tidy(model, layout)
    assert layout.width < 1500
    assert layout.height < 900


def placed_at(places):
    model = random_network({"a": [], "b": ["a"], "c": ["a", "b"]})
    variables = [
        v.replace(position=p) for v, p in zip(model.variables.values(), places, strict=True)
    ]
    model = model.replace(variables=variables)
    return model, choose_layout(model, dict.fromkeys("abc", (100, 40)))


def test_stored_positions_are_kept_and_an_arc_bows_round_a_box():
    model, layout = placed_at([(20, 5), (10, 5), (0, 5)])
    check_tidy(model, layout)
    a, b, c = layout.boxes.values()
    assert a.y == b.y == c.y
    assert a.x - b.x == pytest.approx(b.x - c.x)
    assert a.x > b.x


@pytest.mark.parametrize("last", [None, (0, 0), (1e-300, 0), (1e5, 0)])
def test_stored_positions_that_cannot_be_shown_give_way_to_layers(last):
    _, layout = placed_at([(0, 0), (1, 0), last])
    assert layout == placed_at([None] * 3)[1]
