"""Every released format opens. Each archive holds a small simulated store and its values; never remake one."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

import cyclicdask as cd
from cyclicdask.store.store import FORMAT


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_store_of_each_format_opens_whole_and_takes_new_work(number, tmp_path):
    with tarfile.open(Path(__file__).parent / "formats" / f"{number}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    store, expected = tmp_path / "store", dict(np.load(tmp_path / "expected.npz"))
    assert cd.verify(store).damaged == []
    np.testing.assert_array_equal(cd.open_cohort(store)["series"], expected.pop("series"))
    results = cd.open_results(store, "waves")
    for name, values in expected.items():
        np.testing.assert_array_equal(results[name.replace(".", "/")], values)
    assert [entry["cron"] for entry in cd.schedule.entries(store)] == ["0 2 * * *"]
    assert cd.run(store, cd.Job(steps={"correlation": cd.Correlation()})).computed == 4
