import numpy as np
import pytest
from scipy.signal import find_peaks

from cyclicdask.steps.emg.force import prominent_peaks


@pytest.mark.parametrize("least", [0.01, 1.0, 8.0])
def test_prominent_peaks_equal_scipy(least, rng):
    for x in rng.normal(size=(30, 500)).cumsum(axis=1):
        np.testing.assert_array_equal(prominent_peaks(x, least), find_peaks(x, prominence=least)[0])


def test_a_clipped_hold_is_one_peak_and_a_flat_force_has_none():
    assert prominent_peaks(np.array([0, 5, 5, 4.9, 5, 0, 5, 0.0]), 1.0) == [1, 6]
    assert not len(prominent_peaks(np.zeros(9), 0.0))
