from hypothesis import given
from hypothesis import strategies as st

from rltune.analysis.pareto import front


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=20))
def test_the_front_is_exactly_the_points_that_nothing_dominates(points):
    def dominated(p):
        return any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)

    expected = sorted({p for p in points if not dominated(p)}, reverse=True)
    assert [points[index] for index in front(points)] == expected
