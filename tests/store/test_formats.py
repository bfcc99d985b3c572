"""Every released format opens. Each archive holds a small simulated store and its values; never remake one."""

import tarfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.store.store import FORMAT


def unpack(number, folder):
    with tarfile.open(Path(__file__).parent / "formats" / f"{number}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "store", dict(np.load(folder / "expected.npz"))


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_store_of_each_format_opens_whole_and_takes_new_work(number, tmp_path):
    store, expected = unpack(number, tmp_path)
    assert cd.verify(store).damaged == []
    np.testing.assert_array_equal(cd.open_cohort(store)["series"], expected.pop("series"))
    results = cd.open_results(store, "waves")
    for name, values in expected.items():
        np.testing.assert_array_equal(results[name.replace(".", "/")], values)
    assert [entry["cron"] for entry in cd.schedule.entries(store)] == ["0 2 * * *"]
    assert cd.run(store, cd.Job(steps={"correlation": cd.Correlation()})).computed == 4
    assert cd.info(store)["format"] == number


def test_format_2_keeps_breaks_clocks_and_sensors(tmp_path):
    store, _ = unpack(2, tmp_path)
    cohort = cd.open_cohort(store)
    assert np.argwhere(cohort["after_break"].values).tolist() == [[1, 24]]
    assert cohort["start_time"].values.tolist() == [1.5] * 4
    assert (set(cohort["sensor_type"].values.flat), set(cohort["sensor_unit"].values.flat)) == ({"eeg"}, {"V"})
    np.testing.assert_allclose(cohort["sensor_z"].sel(channel="Cz"), 140.2, atol=0.01)


def test_an_ingest_upgrades_format_1_and_leaves_it_whole(tmp_path, rng):
    store, expected = unpack(1, tmp_path)
    job = cd.Job(steps={"correlation": cd.Correlation()})
    cd.run(store, job)
    before = {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}
    coordinates = {
        "subject": ("scan", ["03"]),
        "channel": cd.open_cohort(store)["channel"].values,
        "after_break": ("time", np.arange(40) == 15),
    }
    cd.ingest(store, xr.DataArray(rng.normal(size=(1, 40, 4)), coordinates, ("scan", "time", "channel")), tr=2)

    assert cd.info(store)["format"] == FORMAT
    assert [path.name for path, content in before.items() if path.read_bytes() != content] == ["cyclicdask.json"]
    assert cd.verify(store).damaged == []
    cohort = cd.open_cohort(store)
    np.testing.assert_array_equal(cohort["series"][:4], expected["series"])
    assert np.argwhere(cohort["after_break"].values).tolist() == [[4, 15]]
    np.testing.assert_array_equal(cd.open_results(store, "waves")["lead"]["matrix"], expected["lead.matrix"])
    summary = cd.run(store, job)
    assert (summary.computed, summary.reused) == (1, 4)
