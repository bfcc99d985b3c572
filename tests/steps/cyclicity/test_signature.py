import numpy as np
import pytest
import roughpy
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import JobError
from tests.reference import cyclicity as reference
from tests.samples import walk, with_gaps


@pytest.mark.parametrize(("samples", "channels"), [(3, 2), (60, 4), (9000, 5)])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_equals_roughpy(samples, channels, depth, rng):
    x = walk(rng, samples, channels) + 1e4
    context = roughpy.get_context(width=channels, depth=max(depth, 2), coeffs=roughpy.DPReal)
    stream = roughpy.LieIncrementStream.from_increments(np.diff(x, axis=0), ctx=context)
    expected = np.array(stream.signature(roughpy.RealInterval(0, samples)))[1:]
    found = np.concatenate([level.values.ravel() for level in cd.Signature(depth=depth)(x).data_vars.values()])
    np.testing.assert_allclose(found, expected[: len(found)], rtol=1e-7, atol=1e-6)
    assert len(found) == sum(channels**level for level in range(1, depth + 1))


def test_level_two_holds_the_chord_closed_lead_matrix(rng):
    x = with_gaps(walk(rng), rng)
    level = cd.Signature(channels=[3, 0, 1])(x)["level_2"].values
    np.testing.assert_allclose(
        (level - level.T) / 2, cd.LeadMatrix(closure="chord")(x[:, [3, 0, 1]])["matrix"], atol=1e-9
    )


def test_too_many_channels_are_refused(rng):
    with pytest.raises(JobError, match="up to 200 channels, and there are 201"):
        cd.Signature()(walk(rng, 30, 201))


@pytest.mark.parametrize("gaps", [False, True])
def test_winding_numbers_equal_summed_angles(gaps, rng):
    x = with_gaps(walk(rng), rng) if gaps else walk(rng)
    y = reference.closed(x)
    z = y[:, :, None] + 1j * y[:, None]
    with np.errstate(invalid="ignore"):
        expected = np.nansum(np.angle(z[1:] / z[:-1]), axis=0) / (2 * np.pi) * (1 - np.eye(5))
    np.testing.assert_allclose(cd.WindingNumber()(x)["matrix"], expected, atol=1e-9)


def test_known_winding_numbers():
    turn = np.linspace(0, 6 * np.pi, 301)
    matrix = cd.WindingNumber()(np.column_stack([np.cos(turn), 50 * np.sin(turn), -3 * np.cos(turn)]))["matrix"]
    assert matrix[0].values.tolist() == [0, 3, 0]


def test_the_limit_holds_when_no_channel_is_dominant_and_all_are_taken(rng):
    none = xr.Dataset({"dominant": ("channel", np.zeros(201, bool))})
    with pytest.raises(JobError, match="up to 200 channels, and there are 201"):
        cd.Signature(channels="dominant")(walk(rng, 30, 201), channels=none)
