from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltune import InputError
from rltune.config.search import Dimension
from rltune.search.space import Space

DIMENSIONS = {
    "rate": Dimension(low=1e-5, high=1e-1, log=True),
    "gamma": Dimension(low=0.9, high=0.999, log="complement"),
    "epochs": Dimension(low=1, high=4),
    "tau": Dimension(low=-2, high=2, when={"target": True}),
    "target": Dimension(choices=[True, False], when={"kind": ["a", "b"]}),
    "kind": Dimension(choices=["a", "b", "c"]),
}
SPACE = Space(DIMENSIONS, dict.fromkeys(DIMENSIONS), integers={"epochs"})
points = st.lists(st.floats(0, 1), min_size=6, max_size=6)


def test_scales():
    values = SPACE.decode([0.5, 0.5, 0.0, 0.75, 0.0, 0.0])
    assert values == {
        "rate": 1e-3,
        "gamma": 0.99,
        "epochs": 1,
        "tau": 1,
        "target": True,
        "kind": "a",
    }


@given(points)
def test_values_stay_in_range_and_survive_encoding(point):
    values = SPACE.decode(point)
    for key in values.keys() - {"target", "kind"}:
        assert DIMENSIONS[key].low <= values[key] <= DIMENSIONS[key].high
    assert SPACE.decode(SPACE.encode(values)) == values


@given(points)
def test_a_dimension_is_active_only_while_all_its_ancestors_are(point):
    values = SPACE.decode(point)
    assert ("target" in values) == (values["kind"] != "c")
    assert ("tau" in values) == (values.get("target") is True)


def test_each_integer_is_equally_likely():
    units = (np.arange(400) + 0.5) / 400
    counts = Counter(SPACE.decode([unit] * 6)["epochs"] for unit in units.tolist())
    assert counts == dict.fromkeys((1, 2, 3, 4), 100)


def test_a_condition_may_name_a_setting_that_is_not_searched():
    dimensions = {"tau": DIMENSIONS["tau"]}
    assert Space(dimensions, {"target": False}).decode([1.0]) == {}
    assert Space(dimensions, {"target": True}).decode([1.0]) == {"tau": 2}


def test_conditions_in_a_loop_are_refused():
    loop = {"a": Dimension(choices=[1], when={"b": 1}), "b": Dimension(choices=[1], when={"a": 1})}
    with pytest.raises(InputError, match="loop"):
        Space(loop, {})
