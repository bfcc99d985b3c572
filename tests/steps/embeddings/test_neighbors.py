import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cyclicdask.steps.embeddings.methods.neighbors import distinct, nearest, nearest_among


@given(st.integers(2, 400), st.sampled_from([1, 2, 7, 40, 300, 2100]), st.integers(1, 150), st.booleans())
def test_the_search_is_exact_and_a_shorter_one_is_its_beginning(points, channels, count, on_a_grid):
    x, count = np.random.default_rng(points).normal(size=(points, channels)), min(count, points - 1)
    x = x.round() if on_a_grid else x
    squared = cdist(x, x, "sqeuclidean") + np.diag(np.full(points, np.inf))
    found = nearest(x, count)
    np.testing.assert_allclose(found.squared, np.sort(squared)[:, :count], atol=1e-9)
    np.testing.assert_allclose(found.squared, np.take_along_axis(squared, found.others, 1), atol=1e-9)
    assert all(len(set(row)) == count for row in found.others.tolist())
    np.testing.assert_array_equal(nearest(x, 1 + count // 2).others, found.others[:, : 1 + count // 2])


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1, 1e9)])
@pytest.mark.parametrize("apart", [0, 1e2, 1e4, 1e8, 1e30])
@pytest.mark.parametrize("axes", [20, 260])
def test_the_search_is_exact_where_float32_cannot_tell_the_points_apart(axes, apart, scale, offset, rng):
    x = rng.normal(size=(700, axes))
    x[: 1 if apart > 1e8 else 300] += apart
    x = x * scale + offset
    squared = cdist(x, x, "sqeuclidean") + np.diag(np.full(len(x), np.inf))
    found = nearest(x, 12)
    np.testing.assert_allclose(found.squared, np.sort(squared)[:, :12], rtol=1e-11)
    np.testing.assert_allclose(found.squared, np.take_along_axis(squared, found.others, 1), rtol=1e-11)


def test_new_points_find_known_ones(rng):
    known, new = 1e4 + rng.normal(size=(2, 80, 3))
    np.testing.assert_array_equal(nearest_among(known, new, 4).others, cdist(new, known).argsort()[:, :4])


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_distinct_rows_keep_their_order(zero):
    points, copy_of = distinct(np.array([[3, 1], [0, 2], [3, 1], [zero, 2], [3, 0]]))
    assert (points.tolist(), copy_of.tolist()) == ([[3, 1], [0, 2], [3, 0]], [0, 1, 0, 1, 2])
