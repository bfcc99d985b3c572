import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd

NAMES = ["F3", "F4", "O1", "O2"]


def chains(rng, own):
    """Markov chains. In the first `own` channels, each of ten subjects has its own transitions."""
    moves = rng.dirichlet([0.5] * 4, (10, 4, 4)).cumsum(axis=-1)
    moves[:, own:] = moves[0, own:]
    x, subject = np.zeros((20, 400, 4), int), np.arange(20) // 2
    for t in range(1, 400):
        x[:, t] = (rng.random((20, 4, 1)) > moves[subject[:, None], np.arange(4), x[:, t - 1], :3]).sum(axis=-1)
    labels = {"subject": ("scan", subject), "session": ("scan", np.arange(20) % 2), "channel": NAMES}
    return xr.DataArray(x.astype(float), labels, ("scan", "time", "channel"))


def test_own_dynamics_identify_and_their_channels_are_chosen(rng):
    found = cd.HmmFingerprint(top=2)(chains(rng, 2))
    assert found["accuracy"] == 1
    assert found["selected"].values.tolist() == [[True, True, False, False]] * 2
    assert found["network_accuracy"].sel(network="frontal") == 1
    assert found["network_accuracy"].sel(network="occipital") < 0.35


def test_identical_subjects_are_at_chance(rng):
    found = [cd.HmmFingerprint(restarts=1)(chains(rng, 0)) for _ in range(20)]
    assert np.mean([own["accuracy"] for own in found]) == pytest.approx(0.1, abs=0.05)
    assert sum(own["p"] <= 0.05 for own in found) <= 3


def test_ingested_symbols_with_overlapping_networks(rng, tmp_path):
    x = chains(rng, 2)
    (tmp_path / "table.tsv").write_text("name\tnetwork\nF3\ta+b\nF4\ta\nO1\tc\nO2\tc\n")
    cd.ingest(tmp_path / "s", x, channel_table=tmp_path / "table.tsv")
    cd.run(tmp_path / "s", cd.Job(steps={"id": cd.HmmFingerprint()}))
    found, direct = cd.open_results(tmp_path / "s", "job")["id"], cd.HmmFingerprint()(x)
    np.testing.assert_allclose(found["channel_accuracy"], direct["channel_accuracy"])
    assert found["network_accuracy"].sel(network="b").values == direct["channel_accuracy"].values[0]


def test_the_presets_run_on_real_eeg(data, tmp_path):
    cd.ingest(tmp_path, *sorted(data.glob("eegmat/*.edf"))[:8], pattern="{subject}_{session}.edf")
    for preset in ("eeg-complexity", "coupling-fingerprint"):
        assert not cd.run(tmp_path, preset).left_out
    assert cd.open_results(tmp_path, "eeg-complexity")["complexity"]["bdm"].notnull().all()
    assert cd.open_results(tmp_path, "coupling-fingerprint")["identify"]["channel_accuracy"].count() == 19
