import gzip
import pickle
from importlib import metadata

import numpy as np
import pybdm
import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from cyclicdask.steps.eeg import ctm_tables
from tests.samples import walk

pytestmark = pytest.mark.filterwarnings("ignore:CTM dataset")


@pytest.mark.parametrize("symbols", [2, 4, 5, 6, 9])
def test_it_equals_pybdm(symbols, rng, monkeypatch):
    if symbols > 4:  # pybdm sorts millions of strings as it loads them, which only normalising needs
        table = pickle.loads(gzip.decompress(ctm_tables.table_path(symbols).read_bytes()))
        missing = {shape: max(own.values()) + 1 for shape, own in table.items()}
        monkeypatch.setattr(pybdm.bdm, "get_ctm_dataset", lambda name: (table, missing))
    x = walk(rng, 1206, 3)
    strings = [np.searchsorted(np.quantile(own, np.arange(1, symbols) / symbols), own) for own in x.T]
    for partition in (pybdm.PartitionIgnore, pybdm.PartitionRecursive, pybdm.PartitionCorrelated):
        ours, peer = cd.Complexity(symbols=symbols, partition=partition.name)(x), pybdm.BDM(1, symbols, None, partition)
        np.testing.assert_allclose(ours["bdm"], [peer.bdm(string) for string in strings])
        if partition.name != "correlated" and symbols <= 4:
            np.testing.assert_allclose(ours["normalized"], [peer.nbdm(string) for string in strings])


@pytest.mark.parametrize("binarize", ["median", "mean", "difference"])
def test_windows_have_their_own_thresholds_and_a_gap_voids_them(binarize, rng):
    x = walk(rng, 500, 2)
    x[420] = np.nan
    ours = cd.Complexity(window=1, binarize=binarize)(x, rate=100)["bdm"]
    for i, own in enumerate(x[:400, 1].reshape(4, 100)):
        string = np.diff(own) > 0 if binarize == "difference" else own > getattr(np, binarize)(own)
        assert ours.sel(time=i + 0.5).values[1] == pytest.approx(pybdm.BDM(1).bdm(string.astype(int)))
    assert ours[4].isnull().all()


def test_known_values():
    x = np.array([0] * 24 + [0, 1] * 12)[:, None]
    assert cd.Complexity(window=24)(x, rate=1)["bdm"].values[:, 0] == pytest.approx([26.6104137476, 27.9907266492])


def test_tables_that_are_altered_or_absent_name_the_extra(monkeypatch, rng):
    monkeypatch.setitem(ctm_tables.SHA256, 2, "0")
    ctm_tables._load.cache_clear()
    with pytest.raises(UsageError, match="another hash"):
        cd.Complexity()(walk(rng))
    monkeypatch.setattr(metadata.Distribution, "discover", lambda **_: iter(()))
    with pytest.raises(UsageError, match=r"cyclicdask\[bdm\]"):
        cd.Complexity()(walk(rng))
