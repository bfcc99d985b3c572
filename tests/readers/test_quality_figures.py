import numpy as np
import pytest

from cyclicdask.numerics.missing import live_and_kept
from cyclicdask.readers.quality import quality_figures


@pytest.mark.parametrize("shape", [(1, 3), (2, 1), (40, 5), (211, 37), (9000, 31), (333, 401)])
@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8"])
def test_the_figures_follow_the_rule_that_steps_apply(shape, dtype, rng):
    for _ in range(25):
        x = rng.standard_t(3, shape).astype(dtype)
        for value in rng.choice([np.nan, np.inf, 0.1], rng.integers(5)):
            row, column = map(rng.integers, shape)
            x[[(row,), (row, column), (slice(None), column), (slice(row), column)][rng.integers(4)]] = value
        live, kept = live_and_kept(x.astype(float))
        usable, outlying = x[kept][:, live].astype(float), 0
        if usable.size:
            distance = np.abs(usable - usable.mean(axis=0))
            outlying = (distance > 6 * np.sqrt(np.pi / 2) * distance.mean(axis=0)).any(axis=1).sum()
        assert quality_figures(x) == {
            "dead_channels": (~live).sum(),
            "censored_share": 1 - kept.mean(),
            "outlier_share": outlying / max(kept.sum(), 1),
        }
