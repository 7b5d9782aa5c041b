import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltune.phrases import number, signed


@pytest.mark.parametrize(
    ("value", "text"),
    [(1080.4, "+1080"), (-12345.6, "-12,346"), (1.4e-4, "+0.00014"), (3e-5, "+3e-5"), (-0.0, "0")],
)
def test_numbers_read_as_people_write_them(value, text):
    assert signed(value) == text


@given(st.floats(allow_nan=False, min_value=-1e300, max_value=1e300))
def test_a_number_keeps_its_digits(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=6e-4, abs=1e-320)
    assert "e+" not in number(value)
