import json
import time

import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from cyclicdask.store import leases
from cyclicdask.store.records import RequestRecord
from cyclicdask.store.runs import RunFiles
from cyclicdask.store.store import Store
from tests.samples import chunks_below, flip_bit, walk, waves, write_scan


@pytest.fixture
def versions(store, files, rng):
    """Three versions: the first; with other scans; with another filter."""
    cd.run(store, waves())
    write_scan(files / "p0.csv", walk(rng, 100, 6))
    write_scan(files / "p6.csv", walk(rng, 100, 6))
    cd.ingest(store, files, tr=2)
    cd.remove(store, "p1")
    cd.run(store, waves())
    cd.run(store, last := waves(clean=cd.Preprocess(band=(0.01, 0.1))))
    return last


def test_history_and_changes(store, versions, cli):
    assert [version["version"] for version in cd.history(store, "waves")] == [1, 2, 3]
    assert "p1" in cd.open_results(store, "waves", version=1)["lead"]["subject"]
    first = cd.changes(store, "waves", 1, 2)
    assert [first[f"scans_{how}"] for how in ("added", "removed", "changed")] == [["sub-p6"], ["sub-p1"], ["sub-p0"]]
    assert cd.changes(store, "waves")["settings"] == {"clean.band": [[0.008, 0.08], [0.01, 0.1]]}
    assert "clean.band: [0.008, 0.08] → [0.01, 0.1]" in cli("diff", store, "waves").stdout
    assert cli("path", store, "waves", "--version", 2).stdout.strip() in cli("history", store, "waves").stdout
    with pytest.raises(UsageError, match="It has: 1, 2, 3"):
        cd.open_results(store, "waves", version=4)


@pytest.mark.parametrize("part", ["series", "work", "receipts", "results", "cohort"])
def test_verify_finds_damage_to_any_file(part, store):
    cd.run(store, waves())
    assert cd.verify(store).damaged == []
    everything = {path: path.read_bytes() for path in chunks_below(store)}
    for path in chunks_below(store / part):
        flip_bit(path)
        assert [damage["path"] for damage in cd.verify(store).damaged] == [path.relative_to(store).as_posix()]
        for other, content in everything.items():
            other.write_bytes(content)


def test_work_that_verify_finds_damaged_is_computed_again(store, cli):
    cd.run(store, waves())
    chunks_below(store / "work")[0].unlink()
    assert "finished work" in cli("verify", store, status=1).stdout
    assert cd.run(store, waves()).computed > 0
    cli("verify", store)


def test_gc_honours_its_dry_run_grace_period_and_retention(store, versions, cli):
    before = sorted(store.rglob("*"))
    assert cd.gc(store, keep=1).removed == {}
    assert "versions" not in cd.gc(store, keep=1, keep_days=1, grace_hours=0, dry_run=True).removed
    planned = json.loads(cli("gc", store, "--keep", 1, "--grace", 0, "--dry-run", "--json").stdout)
    assert (len(planned["removed"]["versions"]), planned["freed_bytes"] > 0, sorted(store.rglob("*"))) == (
        2,
        True,
        before,
    )
    cd.gc(store, keep=2, grace_hours=0)
    assert [version["version"] for version in cd.history(store, "waves")] == [2, 3]
    assert cd.run(store, waves(), dry_run=True).computed == 0
    cd.gc(store, keep=1, grace_hours=0)
    assert (cd.run(store, versions).computed, cd.run(store, waves(), dry_run=True).computed) == (0, 6)
    assert cd.verify(store).damaged == []
    assert cd.gc(store, keep=1, grace_hours=0).removed == {}


def test_gc_frees_the_samples_of_removed_scans(store):
    cd.remove(store, *(f"p{i}" for i in range(6)))
    cd.gc(store, grace_hours=0)
    assert chunks_below(store / "series") == []


def test_gc_spares_work_while_a_run_is_queued(store, versions):
    RunFiles(Store.open(store).folder, "waiting").create(RequestRecord(job=waves().model_dump(mode="json")))
    assert "waiting has not finished" in cd.gc(store, keep=1, grace_hours=0).spared
    assert cd.run(store, waves()).computed == 0


def test_a_lease_from_another_machine_holds_until_it_expires(store, monkeypatch):
    folder = Store.open(store).folder
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(leases, "_machine", lambda: "another")
        leases.Lease(folder, ["job waves"])._write()
    monkeypatch.setattr(leases, "EXPIRE_SECONDS", 1)
    written = leases.holders(folder, "job waves")[0].renewed
    assert cd.run(store, waves()).published
    assert time.time() > written + 1
