import numpy as np
import pandas as pd
import pytest
from cyclicityanalysis.orientedarea import OrientedArea
from hypothesis import given
from hypothesis import strategies as st

import cyclicdask as cd
from tests.reference import cyclicity as reference
from tests.samples import walk, with_gaps


def lead(x, closure="end_match"):
    return cd.LeadMatrix(closure=closure)(x)["matrix"].values


def arc(angles):
    return np.column_stack([np.cos(angles), np.sin(angles)])


def test_known_areas():
    assert lead(arc(np.linspace(0, 2 * np.pi, 5000)))[0, 1] == pytest.approx(np.pi, rel=1e-6)
    for power in (1, 3):
        quarter = arc(np.pi / 2 * np.linspace(0, 1, 5000) ** power)
        assert lead(quarter, "chord")[0, 1] == pytest.approx((np.pi - 2) / 4, rel=1e-6)


@given(st.integers(0, 999), st.integers(8, 60), st.integers(2, 9), st.booleans())
def test_equals_the_reference_whatever_the_offset(seed, samples, channels, gaps):
    rng = np.random.default_rng(seed)
    x = walk(rng, samples, channels)
    x = with_gaps(x, rng) if gaps else x
    np.testing.assert_allclose(lead(x + 1e4), reference.lead_matrix(x), atol=1e-8)
    np.testing.assert_allclose(lead(x + 1e4, "chord"), reference.levy_area(x), atol=1e-8)
    np.testing.assert_allclose(lead(x[::-1]), -lead(x), atol=1e-9)
    assert (lead(x) == -lead(x).T).all()


@pytest.mark.parametrize("samples", [4097, 4098, 8193, 9000])
def test_a_path_of_several_blocks_equals_the_reference(samples, rng):
    x = with_gaps(walk(rng, samples, 3), rng)
    np.testing.assert_allclose(lead(x), reference.lead_matrix(x), atol=1e-7)
    np.testing.assert_allclose(lead(x, "chord"), reference.levy_area(x), atol=1e-7)


def test_equals_cyclicityanalysis(rng):
    x = walk(rng)
    np.testing.assert_allclose(
        lead(x), OrientedArea(pd.DataFrame(reference.closed(x))).compute_lead_lag_df(), atol=1e-9
    )
