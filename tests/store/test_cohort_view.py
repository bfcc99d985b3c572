import numpy as np
import pytest

import cyclicdask as cd


@pytest.mark.parametrize(
    "key", [np.s_[::2], np.s_[1::3, 5:150:4], np.s_[::-2, 3], np.s_[2, 130:, 1::2], np.s_[:, 4:4], np.s_[[4, 0], -1]]
)
def test_any_slice_of_the_series_equals_that_of_the_files(key, store, files):
    scans = [np.loadtxt(path, delimiter=",", skiprows=1) for path in sorted(files.glob("*.csv"))]
    padded = np.array([np.pad(x, ((0, len(scans[-1]) - len(x)), (0, 0)), constant_values=np.nan) for x in scans])
    np.testing.assert_array_equal(cd.open_cohort(store)["series"][key].values, padded[key], strict=True)
