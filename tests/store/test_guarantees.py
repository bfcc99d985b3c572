import os
import resource
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import DamagedError, UsageError
from cyclicdask.store.local import LocalFolder
from tests.samples import WAVES, chunks_below, flip_bit, stored, walk, waves, write_scan

DAMAGE = pytest.mark.parametrize("damage", [flip_bit, Path.unlink, lambda path: path.write_bytes(b"")])


def test_plain_xarray_reads_results_and_series_without_a_warning(store):
    url = cd.run(store, waves()).url
    script = f"""
import sys, xarray as xr
lead = xr.open_zarr({url!r}, group="lead")
lead = lead.compute()
print(lead["matrix"].groupby("group").mean().shape, lead["session"].isnull().all().item())
print(*xr.open_datatree({url!r}, engine="zarr")["order"]["order"].values, "cyclicdask" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["(2, 6, 6) True", "r0 r1 r2 r3 r4 r5 False"], done.stderr
    packs = [xr.open_zarr(path, consolidated=False) for path in sorted((store / "series").iterdir())]
    assert sum(pack["row_size"].sum() for pack in packs) == cd.open_cohort(store)["samples"].sum()
    np.testing.assert_array_equal(packs[0]["series"][:120], stored(store))


def test_results_are_lazy_and_group_by_participant_columns(store):
    cd.run(store, waves())
    results = cd.open_results(store, "waves")
    assert list(results.children) == ["clean", "lead", "modes", "order"]
    assert results["lead"]["matrix"].chunks
    np.testing.assert_allclose(
        results["lead"]["matrix"].groupby("group").mean().sel(group="b"), results["lead"]["matrix"][1::2].mean("scan")
    )


def test_awkward_names_stay_text(tmp_path, rng):
    names = ["../up", "<b>x</b>", "=1+1", "n/a", "é ü"]
    columns = {
        name: ("scan", ["x", None])
        for name in ["two words", "Group", "group", "matrix", "channel_a", "zarr.json", "..", "rate_", "c"]
    }
    array = xr.DataArray(
        rng.normal(size=(2, 40, 5)),
        {"channel": names, "subject": ("scan", ["../..", "a b"]), **columns},
        ("scan", "time", "channel"),
    )
    cd.ingest(tmp_path / "s", array)
    cd.run(tmp_path / "s", waves(clean=cd.Preprocess(), order=cd.CyclicOrder(input="modes", by="two words")))
    results = cd.open_results(tmp_path / "s", "waves")
    lead = results["lead"]
    assert lead["channel_a"].values.tolist() == names
    for name in ["two words", "Group", "group", "scan_matrix", "scan_channel_a", "zarr.json", "c"]:
        assert lead.dataset[name].isnull().values.tolist() == [False, True]
    assert results["order"]["counts"].dims[0] == "two words"
    assert [path.name for path in tmp_path.iterdir()] == ["s"]


@DAMAGE
def test_damaged_results_raise_and_the_next_run_mends_them(store, damage):
    url = Path(cd.run(store, waves()).url)
    expected = cd.open_results(store, "waves").compute()
    damage(chunks_below(url / "lead" / "matrix")[0])
    with pytest.raises(DamagedError, match="lead/matrix"):
        cd.open_results(store, "waves")["lead"]["matrix"].compute()
    assert ["lead/matrix" in damage["path"] for damage in cd.verify(store).damaged] == [True]
    summary = cd.run(store, waves())
    assert cd.verify(store).damaged == []
    assert (summary.computed, summary.url) == (0, str(url))
    xr.testing.assert_identical(cd.open_results(store, "waves").compute(), expected)


@DAMAGE
def test_damaged_series_raise_and_ingest_mends_them(store, files, damage):
    damage(chunks_below(next(store.glob("series/*/series")))[0])
    with pytest.raises(DamagedError, match="--replace"):
        cd.open_cohort(store)["series"].compute()
    assert "series/" in cd.run(store, waves()).left_out["sub-p0"]
    cd.ingest(store, files, tr=2, replace=True)
    assert cd.run(store, waves()).failed == 0


@DAMAGE
@pytest.mark.parametrize("part", ["work", "receipts"])
def test_damaged_work_is_computed_again(store, damage, part):
    cd.run(store, waves())
    expected = cd.open_results(store, "waves")["lead"]["matrix"].values
    for path in chunks_below(store / part):
        damage(path)
    shutil.rmtree(store / "results")
    assert cd.run(store, waves(more=cd.Spectrum(input="lead", modes=1))).computed == 6
    np.testing.assert_array_equal(cd.open_results(store, "waves")["lead"]["matrix"], expected)


@pytest.mark.parametrize("pattern", ["cohort/*", "results/*/commits/*", "results/*/*.zarr/zarr.json"])
def test_damaged_records_raise(store, pattern):
    cd.run(store, waves())
    flip_bit(next(store.glob(pattern)))
    with pytest.raises(DamagedError):
        cd.open_results(store, "waves"), cd.open_cohort(store)


def test_an_open_version_is_unchanged_by_publishing_and_shares_its_chunks(store, files, rng):
    first = Path(cd.run(store, waves()).url)
    second = Path(cd.run(store, waves(modes=cd.Spectrum(input="lead", modes=1))).url)
    assert chunks_below(first / "lead" / "matrix")[0].samefile(chunks_below(second / "lead" / "matrix")[0])
    opened = cd.open_results(store, "waves")["lead"]["matrix"]
    before = opened.values
    cd.ingest(store, write_scan(files / "p0.csv", walk(rng, 99, 6)), tr=2)
    cd.run(store, waves())
    np.testing.assert_array_equal(opened.values, before)


def test_a_reader_never_sees_a_mixture(store):
    def job(modes):
        return waves(
            lead=cd.LeadMatrix(input="clean", closure=["chord", "end_match"][modes % 2]),
            modes=cd.Spectrum(input="lead", modes=modes),
        )

    cd.run(store, job(1))
    writer = threading.Thread(target=lambda: [cd.run(store, job(1 + i % 2)) for i in range(20)])
    writer.start()
    while True:
        results = cd.open_results(store, "waves")
        np.testing.assert_allclose(cd.Spectrum()(results["lead"])["ratio"], results["modes"]["ratio"])
        if not writer.is_alive():
            break


def test_rival_runs_publish_one_version(store):
    with ThreadPoolExecutor(4) as pool:
        summaries = list(pool.map(lambda _: cd.run(store, waves()), range(4)))
    assert {summary.version for summary in summaries} == {1}
    assert sum(summary.published for summary in summaries) == 1


def test_only_one_rival_creates_a_record(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        for name in range(20):
            assert sum(pool.map(LocalFolder(tmp_path).create, [f"log/{name}"] * 8, [b"%d" % i for i in range(8)])) == 1


def test_data_are_synced_before_the_record_that_names_them(store, monkeypatch):
    synced, unsynced_at_commit, fsync, link = set(), [], os.fsync, os.link

    def watched_link(source, target):
        if Path(target).parent.name == "commits":
            paths = [*store.glob("work/**/*"), *store.glob("results/*/*.zarr/**/*"), Path(source)]
            unsynced_at_commit.append([path for path in paths if path.stat().st_ino not in synced])
        link(source, target)

    monkeypatch.setattr(os, "fsync", lambda descriptor: (fsync(descriptor), synced.add(os.fstat(descriptor).st_ino)))
    monkeypatch.setattr(os, "link", watched_link)
    cd.run(store, waves())
    assert unsynced_at_commit == [[]]


def test_a_failed_write_is_explained_and_publishes_nothing(store, cli, tmp_path):
    (tmp_path / "job.toml").write_text(WAVES)
    done = cli(
        "run", store, "job.toml", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
    )
    assert "cannot write to the store" in done.stderr
    assert cd.info(store)["jobs"] == {}
    cli("run", store, "job.toml")


def test_a_copy_is_an_independent_store(store, tmp_path):
    cd.run(store, waves())
    assert not [path for path in store.rglob("*.json") if str(store) in path.read_text()]
    copy = shutil.copytree(store, tmp_path / "copy")
    shutil.rmtree(store)
    assert cd.run(copy, waves()).reused == 6
    assert cd.open_results(copy, "waves")["lead"]["matrix"].notnull().all()


def test_a_newer_format_and_a_foreign_folder_are_refused(store, files):
    (store / "cyclicdask.json").write_text('{"format": 99}')
    with pytest.raises(UsageError, match="store format 99"):
        cd.open_cohort(store)
    with pytest.raises(UsageError, match="is not a store"):
        cd.ingest(files, files)


def test_long_scans_span_chunks_and_slice_lazily(tmp_path, rng):
    x = rng.normal(size=(2, 700_001, 7))
    x[1, 300_000:] = np.nan
    cd.ingest(tmp_path, xr.DataArray(x, dims=("scan", "time", "channel")))
    series = cd.open_cohort(tmp_path)["series"]
    for index in (np.s_[:], np.s_[1, 299_990:300_010, 3], np.s_[::-1, 650_000:5:-977, 1:]):
        np.testing.assert_array_equal(series[index], x[index])
    cd.run(tmp_path, cd.Job(steps={"clean": cd.Preprocess()}))
    np.testing.assert_allclose(cd.open_results(tmp_path, "job")["clean"]["series"][0], cd.Preprocess()(x[0])["series"])


def test_damaged_metadata_and_labels_are_mended_in_place(store):
    url = Path(cd.run(store, waves()).url)
    before = {path: path.read_bytes() for path in url.rglob("*") if path.is_file()}
    for path in ("zarr.json", "lead/zarr.json", "lead/matrix/zarr.json", "lead/subject/c/0"):
        (url / path).unlink()
    assert not cd.run(store, waves()).published
    assert {path: path.read_bytes() for path in before} == before
