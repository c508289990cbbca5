import numpy as np
import pytest

from analysis_support import R2
from fairtrial.optimisers.results import TEST_ERROR
from fairtrial.stats.comparisons import p_value
from fairtrial.wording import chance, listing, number, percent


def test_numbers():
    values = [0, 1.5, -0.012345, 99.96, 12345.6, 2.5e9, 1.2e-7, np.inf, np.nan]
    assert list(map(number, values)) == ["0", "1.50", "−0.0123", "100", "12,346", "2.50e9", "1.20e−7", "∞", "–"]


def test_scores():
    assert [R2.text(value, signed=True) for value in (0.0126, -0.0001, -4e7)] == ["+0.013", "0.000", "−4.00e7"]
    assert TEST_ERROR.text(0.00123) == "0.00123"


def test_nothing_is_rounded_to_certainty():
    assert [percent(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "<1%", ">99%", "100%"]
    assert [chance(0), chance(1), p_value(0)] == ["<1%", ">99%", "<0.0001"]


@pytest.mark.parametrize(("p", "text"), [(0.0496, "0.0496"), (0.0504, "0.0504"), (0.0167, "0.017"), (np.nan, "–")])
def test_a_p_is_not_rounded_onto_the_level(p, text):
    assert p_value(p) == text


def test_listing():
    assert [listing(names, 2) for names in ("a", "abc", "abcd")] == ["a", "a, b and c", "a, b and 2 others"]
