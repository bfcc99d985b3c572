import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cyclicdask.numerics.missing import live_and_kept, usable


def by_the_rule(x):
    def varying(rows):
        return np.array([len(set(column[np.isfinite(column)])) > 1 for column in rows.T])

    live, finite = varying(x), np.isfinite(x)
    recorded = finite[:, live].any(axis=1)
    live &= (~finite[recorded]).sum(axis=0) <= 0.1 * recorded.sum()
    kept = recorded & finite[:, live].all(axis=1)
    return live & varying(x[kept]), kept


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.02, 0.1]), st.sampled_from([0, 0.1]))
def test_channels_and_rows_follow_the_rule(seed, cells, rows):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(40, 9))
    for column, kind in zip(x.T[1:], rng.integers(8, size=8), strict=True):
        column[:] = [column[0], np.nan, np.arange(40) == rng.integers(40), column][min(kind, 3)]
    x[rng.random(x.shape) < cells] = rng.choice([np.nan, np.inf, -np.inf])
    x[rng.random(40) < rows, : rng.integers(7, 10)] = np.nan
    live, kept = live_and_kept(x)
    np.testing.assert_array_equal(live, by_the_rule(x)[0])
    np.testing.assert_array_equal(kept, by_the_rule(x)[1])
    if live.any():
        found = usable(x)
        np.testing.assert_array_equal(found.magnitudes(), np.abs(x[kept][:, live]).max(axis=0))
        np.testing.assert_array_equal(found.series(found.values, 40), np.where(kept[:, None] & live, x, np.nan))
        np.testing.assert_array_equal(found.channels(found.values[found.kept]), np.where(live, x[kept], np.nan))
