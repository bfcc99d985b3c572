import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from cyclicdask.readers.channel_table import built_in, read_channel_table
from tests.samples import stored, walk, write_scan


def labels(store):
    return [scan["scan"] for scan in cd.info(store)["scans"]]


def test_unchanged_files_are_not_read_and_changed_ones_are(store, files):
    before, read = sorted(store.rglob("*")), []
    summary = cd.ingest(store, files, tr=2, progress=lambda *update: read.append(update))
    assert (summary.unchanged, read, sorted(store.rglob("*"))) == (6, [], before)
    path, stat = files / "p1.csv", (files / "p1.csv").stat()
    path.write_text(path.read_text().replace("3", "4").replace("r4,r4", "r3,r4"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    (files / "p2.csv").touch()
    summary = cd.ingest(store, files)
    assert (summary.replaced, summary.unchanged) == (1, 5)
    assert set(cd.open_cohort(store)["rate"].values) == {0.5}
    assert cd.ingest(store, files, tr=1).replaced == 6


def test_a_file_that_goes_bad_or_away_loses_nothing(store, files):
    before = cd.open_cohort(store).compute()
    (files / "p1.csv").write_text("cut off")
    (files / "p2.csv").unlink()
    assert cd.ingest(store, files, tr=2).failed == 1
    assert cd.open_cohort(store).identical(before)


def test_moved_files_and_a_new_pattern_make_no_duplicates(store, files, tmp_path):
    assert cd.ingest(store, shutil.move(files, tmp_path / "moved"), tr=2).unchanged == 6
    cd.ingest(store, tmp_path / "moved", tr=2, pattern="p{subject}.csv")
    assert labels(store) == [f"sub-{i}" for i in range(6)]


def test_two_files_for_one_scan_are_refused_naming_both(store, files, tmp_path, rng):
    rival = write_scan(tmp_path / "more" / "p0.csv", walk(rng, 50, 6))
    assert str(files / "p0.csv") in cd.ingest(store, rival).left_out[str(rival)]
    summary = cd.ingest(tmp_path / "new", files, rival)
    assert (summary.added, summary.failed) == (5, 2)
    assert str(rival) in summary.left_out[str(files / "p0.csv")]
    assert stored(store).sizes["time"] == 120
    assert cd.ingest(store, rival, replace=True).replaced == 1


def test_one_recording_under_two_names_is_reported(store, files):
    shutil.copy(files / "p0.csv", files / "p9.csv")
    assert "one recording is stored as 2 scans: sub-p0, sub-p9" in cd.ingest(store, files, tr=2).notes
    assert cd.info(store)["scans"][-1]["duplicate_of"] == "sub-p0"


def test_other_atlases_and_counts_are_refused_naming_both(store, files, tmp_path, rng):
    other = write_scan(tmp_path / "other.csv", walk(rng, 50, 6), list("abcdef"))
    assert str(files / "p0.csv") in cd.ingest(store, other).left_out[str(other)]
    assert cd.ingest(store, other, mix_channels=True).added == 1
    for name, channels in {"a": 5, "b": 5, "c": 4}.items():
        np.save(tmp_path / f"{name}.npy", walk(rng, 50, channels))
    [reason] = cd.ingest(tmp_path / "new", sorted(tmp_path.glob("*.npy")), channels_in="columns").left_out.values()
    assert f"4 unnamed channels, and {tmp_path / 'a.npy'} has 5" in reason


def test_patterns(tmp_path, rng):
    for name in ("NYU/x/s[1]_eyes.open.dat", "NYU/x/s[1]_eyes.shut.dat", "NYU/x/notes.dat"):
        write_scan(tmp_path / "files" / name, walk(rng))
    cd.ingest(tmp_path / "files" / "store", tmp_path / "files", pattern="{site}/*/{subject}_eyes.{eyes}.dat")
    assert labels(tmp_path / "files" / "store") == ["sub-s[1]/eyes-open/site-NYU", "sub-s[1]/eyes-shut/site-NYU"]
    with pytest.raises(UsageError, match="bad field"):
        cd.ingest(tmp_path / "s", tmp_path / "files", pattern="{subject.dat")


def test_a_manifest_gives_each_file_its_own_settings(tmp_path, rng):
    x = walk(rng, 30, 3)
    np.save(tmp_path / "a.npy", x)
    np.save(tmp_path / "b.npy", 2 * x.T)
    (tmp_path / "list.csv").write_text(
        "Path;Subject;TR;channels_in;site\na.npy;007;2;columns;NYU\nb.npy;8;1,5;rows;Pitt\nc.npy;9;2;rows;Pitt\n"
    )
    summary = cd.ingest(tmp_path / "s", tmp_path / "list.csv")
    assert list(summary.left_out) == [str(tmp_path / "c.npy")]
    cohort = cd.open_cohort(tmp_path / "s")
    np.testing.assert_array_equal(cohort["series"], [x, 2 * x])
    assert (cohort["subject"].values.tolist(), (1 / cohort["rate"]).values.tolist(), cohort["site"][1]) == (
        ["007", "8"],
        [2, 1.5],
        "Pitt",
    )
    (tmp_path / "list.csv").write_text("path,tr\na.npy,2000\n")
    with pytest.raises(UsageError, match="line 2: tr"):
        cd.ingest(tmp_path / "s", manifest=tmp_path / "list.csv")


def test_a_channel_table_names_and_describes_channels(tmp_path, rng):
    assert {name: len(read_channel_table(name)["name"]) for name in built_in()} == {
        "aal-90": 90,
        "desikan-68": 68,
        "muscles-32": 32,
        "tinnitus-33": 33,
    }
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", walk(rng, 40, 33))
    cd.ingest(tmp_path / "s", tmp_path / "a.npy", channels_in="columns", channel_table="tinnitus-33")
    assert cd.ingest(tmp_path / "s", tmp_path / "b.npy", channels_in="columns").added == 1
    assert cd.open_cohort(tmp_path / "s")["network"].sel(channel="l cuneus") == "visual"
    cd.run(tmp_path / "s", cd.Job(steps={"lead": cd.LeadMatrix()}))
    assert cd.open_results(tmp_path / "s", "job")["lead"]["matrix"].groupby("network_a").mean().sizes["network_a"] == 7
    with pytest.raises(UsageError, match="slips"):
        cd.ingest(tmp_path / "s", tmp_path / "a.npy", atlas="tinnitus-33")
    [reason] = cd.ingest(
        tmp_path / "t", tmp_path / "a.npy", channels_in="columns", channel_table="aal-90"
    ).left_out.values()
    assert "33 unnamed channels, and the channel table has 90" in reason


def test_a_dry_run_shows_each_reading_and_writes_nothing(cli, files, tmp_path):
    shown = cli("ingest", "s", files, "--tr", 2, "--dry-run").stdout.splitlines()
    assert shown[1].split() == [
        str(files / "p0.csv"),
        "sub-p0",
        "120",
        "TR",
        "2",
        "s",
        "6:",
        "r0,",
        "r1",
        "and",
        "4",
        "more",
    ]
    assert (len(shown), (tmp_path / "s").exists()) == (7, False)


def test_remove(store, files):
    assert cd.remove(store, group="a", dry_run=True) == ["sub-p0", "sub-p2", "sub-p4"]
    assert cd.remove(store, "p0", "sub-p1", group="a") == ["sub-p0"]
    assert len(labels(store)) == 5
    assert cd.ingest(store, files, tr=2).added == 1


def test_quality_figures(tmp_path, rng, cli):
    x = rng.normal(size=(200, 4))
    x[:, 0], x[10:20], x[[50, 60], 2] = 1, np.nan, 40
    cd.ingest(tmp_path / "s", write_scan(tmp_path / "a.csv", x), rate=4)
    [scan] = json.loads(cli("info", "s", "--json").stdout)["scans"]
    assert [scan[name] for name in ("duration", "dead_channels", "censored_share", "outlier_share")] == pytest.approx(
        [50, 1, 0.05, 2 / 190]
    )
    assert cli("info", "s").stdout.splitlines()[-1].split() == ["sub-a", "4", "200", "4", "1", "0.05", "0.0105"]


def many_files(folder, prefix, rng, count=600):
    first = write_scan(folder / f"{prefix}0.csv", walk(rng, 2000, 6))
    for i in range(1, count):
        os.link(first, folder / f"{prefix}{i}.csv")
    return folder


def start_ingest(store, folder):
    return subprocess.Popen([sys.executable, "-m", "cyclicdask", "ingest", store, folder], stderr=subprocess.DEVNULL)


def test_a_killed_ingest_leaves_the_store_as_it_was(store, tmp_path, rng):
    before, packs = cd.open_cohort(store).compute(), len(list(store.glob("series/*")))
    ingest = start_ingest(store, many_files(tmp_path / "many", "a", rng, 2000))
    while len(list(store.glob("series/*"))) == packs and ingest.poll() is None:
        time.sleep(0.002)
    ingest.send_signal(signal.SIGKILL)
    assert ingest.wait() == -signal.SIGKILL
    assert cd.open_cohort(store).compute().identical(before)


def test_ingests_at_once_all_land(tmp_path, rng):
    folders = [many_files(tmp_path / name, name, rng, 100) for name in "abc"]
    assert [ingest.wait() for ingest in [start_ingest(tmp_path / "s", folder) for folder in folders]] == [0, 0, 0]
    assert len(labels(tmp_path / "s")) == 300


def test_files_are_read_in_waves_with_one_count(files, tmp_path, monkeypatch):
    monkeypatch.setattr("cyclicdask.engine.ingest.FILES_AT_ONCE", 4)
    counts = []
    summary = cd.ingest(tmp_path / "waves", files, tr=2, progress=lambda _, *own: counts.append(own))
    assert (summary.added, counts[-1]) == (6, (6, 6))
    assert counts == sorted(counts)
