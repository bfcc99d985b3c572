import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.steps.eeg import coupling_modes


def test_planted_modes_are_found_with_their_switching_times():
    planted = cd.simulate.coupled_oscillators(2)
    found = cd.CouplingModes()(planted).isel(channel_a=0, channel_b=1)
    right = found["mode"].values == planted["mode"].sel(time=found["time"]).values[:, 0]
    clear = np.abs(found["time"].values[:, None] - planted["switch_time"].values).min(axis=1) >= 2
    assert right[clear].mean() > 0.95
    assert (found["direction"][:50] == 1).all()
    assert abs(found["dwell_time"].sel(coupling="4-8:30-45") - 30) <= 3


def test_noise_and_a_signal_shared_at_zero_lag_are_not_coupling(rng):
    noise, pairs = rng.normal(size=(24000, 12)), np.triu_indices(12, 1)
    nested = cd.simulate.coupled_oscillators(2, ["4-8:30-45"], dwell=120)["series"].values.sum(axis=1, keepdims=True)
    for shared, guard, low, high in ((0, True, 0.02, 0.06), (nested, True, 0, 0.06), (nested, False, 0.9, 1)):
        mode = cd.CouplingModes(leakage_guard=guard)(noise + shared, rate=200)["mode"].values
        assert low <= (mode[:, *pairs] > 0).mean() <= high


def test_the_parts_do_not_change_the_result(monkeypatch):
    planted = cd.simulate.coupled_oscillators(5, dwell=10)
    whole = cd.CouplingModes()(planted)
    monkeypatch.setattr(coupling_modes, "CHANNELS_A_PART", 2)
    xr.testing.assert_allclose(cd.CouplingModes()(planted), whole)


def test_a_job_states_the_coupled_share_beside_chance(rng, tmp_path):
    noise = xr.DataArray(rng.normal(size=(1, 3000, 4)), {"subject": ["a"]}, ("subject", "time", "channel"))
    cd.ingest(tmp_path / "s", noise, rate=100)
    outcome = cd.run(tmp_path / "s", cd.Job(steps={"modes": cd.CouplingModes()}))
    found = cd.open_results(tmp_path / "s", "job")["modes"]
    share = (found["mode"].values[0][:, *np.triu_indices(4, 1)] > 0).mean()
    assert found["coupled"].values == pytest.approx([share])
    line = f"a mode in {share:.1%} of pairs and windows, on average over 1 scan, where chance gives about 5%"
    assert line in str(outcome)
