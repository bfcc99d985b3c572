"""After any sequence of ingests, a store equals one built afresh from the final files and tables."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import cyclicdask as cd
from cyclicdask.engine import ingest_notes, read_task
from cyclicdask.errors import UsageError
from tests.samples import censored_rows, walk, write_events, write_scan, write_table

LEAD = cd.Job(name="job", steps={"lead": cd.LeadMatrix()})


def assert_equal_stores(store, fresh):
    xr.testing.assert_identical(cd.open_cohort(store).compute(), cd.open_cohort(fresh).compute())


def column(store, name):
    return cd.open_cohort(store)[name].values.tolist()


class Study:
    """A folder that a user edits and ingests again and again. It remembers which tables should still count."""

    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "data"
        self.tables = {}
        self.data.mkdir()
        self.scan("a", 0)

    def ingest(self, store="store", **options):
        summary = cd.ingest(self.folder / store, self.data, tr=2, channels_in="columns", **options)
        assert not summary.left_out

    def scan(self, name, seed):
        np.savetxt(self.data / f"{name}.txt", walk(np.random.default_rng([seed, ord(name)]), 20 + seed, 4))
        self.ingest()

    def stack(self, scans):
        np.save(self.data / "stack.npy", np.random.default_rng(0).normal(size=(scans, 20, 4)))
        self.ingest()

    def events(self, text):
        (self.data / "a_events.tsv").unlink(missing_ok=True)
        if text:
            write_events(self.data / "a_events.tsv", [(10, 4, text)])
        self.ingest()

    def found_participants(self, people):
        (self.data / "participants.tsv").unlink(missing_ok=True)
        if people:
            write_table(self.data / "participants.tsv", ["participant_id", "site"], [(p, people) for p in people])
        self.ingest()

    def participants(self, file, age):
        rows = [(person, age + i) for i, person in enumerate("abc"[: 2 + age % 2])]
        self.name_table("participants", write_table(self.folder / file, ["participant_id", "age"], rows))

    def channels(self, names, last_role):
        rows = zip(names, ["signal"] * 3 + [last_role], "xxyy", strict=True)
        self.name_table("channel_table", write_table(self.folder / "channels.tsv", ["name", "role", "network"], rows))

    def name_table(self, option, path):
        self.tables[option] = path
        cd.ingest(self.folder / "store", **{option: path})

    def withdraw(self, option):
        if option in self.tables:
            cd.ingest(self.folder / "store", withdraw=self.tables.pop(option))


def action(name, *choices):
    return st.tuples(st.just(name), *map(st.sampled_from, choices))


ACTIONS = st.one_of(
    action("scan", "abc", range(3)),
    action("stack", [1, 2, 3]),
    action("events", [None, "go", "BAD_motion", "EDGE boundary"]),
    action("found_participants", [None, "a", "ab", "bc"]),
    action("participants", ["first.tsv", "second.tsv"], [20, 21, 30]),
    action("channels", ["PQRS", "QPRS", "SRQP", "WXYZ"], ["signal", "other"]),
    action("withdraw", ["participants", "channel_table"]),
)


@given(st.lists(ACTIONS, min_size=3, max_size=10))
def test_a_store_equals_one_built_afresh(actions):
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder))
        for name, *arguments in actions:
            getattr(study, name)(*arguments)
        study.ingest("fresh", **study.tables)
        assert_equal_stores(study.folder / "store", study.folder / "fresh")


def test_a_corrected_channel_table_gives_every_scan_the_same_lead(tmp_path, rng):
    x = walk(rng, 100, 3)
    table = write_table(tmp_path / "channels.tsv", ["name"], "BAC")
    np.savetxt(tmp_path / "first.1D", x)
    cd.ingest(tmp_path / "store", tmp_path / "first.1D", tr=2, channel_table=table)
    cd.run(tmp_path / "store", LEAD)
    (tmp_path / "first.1D").rename(tmp_path / "second.1D")
    write_table(table, ["name"], "ABC")
    cd.ingest(tmp_path / "store", tmp_path / "second.1D", tr=2, channel_table=table)
    cd.run(tmp_path / "store", LEAD)
    lead = cd.open_results(tmp_path / "store", "job")["lead"]["matrix"].sel(channel_a="A", channel_b="B")
    np.testing.assert_allclose(lead, [cd.LeadMatrix()(x)["matrix"][0, 1]] * 2, rtol=1e-5)


def test_a_channel_table_names_the_atlas_labels_of_stored_scans(tmp_path, rng):
    cd.ingest(tmp_path / "store", write_scan(tmp_path / "a.tsv", walk(rng, 50, 2), ["#10", "#11"]), tr=2)
    table = write_table(tmp_path / "regions.tsv", ["index", "name"], [(11, "caudate"), (10, "thalamus")])
    assert cd.ingest(tmp_path / "store", channel_table=table).replaced == 1
    assert column(tmp_path / "store", "channel") == ["thalamus", "caudate"]


def test_a_channel_table_that_does_not_fit_changes_nothing(tmp_path, rng):
    np.savetxt(tmp_path / "a.1D", walk(rng, 50, 3))
    cd.ingest(tmp_path / "store", tmp_path / "a.1D", tr=2)
    with pytest.raises(UsageError, match="does not fit sub-a"):
        cd.ingest(tmp_path / "store", channel_table=write_table(tmp_path / "two.tsv", ["name"], "AB"))
    assert column(tmp_path / "store", "channel") == ["0", "1", "2"]


def test_the_participants_table_that_was_named_last_prevails(store, tmp_path):
    first = write_table(tmp_path / "first.tsv", ["participant_id", "score", "hand"], [("p0", 1, "left")])
    second = write_table(tmp_path / "second.tsv", ["participant_id", "score", "sex"], [("p0", 2, "f")])
    for table, score in ((first, 1), (second, 2), (first, 1)):
        cd.ingest(store, participants=table)
        assert column(store, "score")[0] == score
    cd.ingest(store, withdraw=first)
    assert column(store, "score")[0] == 2
    assert "hand" not in cd.open_cohort(store).coords


def test_withdrawing_an_unknown_table_lists_the_known_ones(store, cli):
    assert "participants.tsv" in cli("ingest", store, "--withdraw", "other.tsv", status=2).stderr
    cli("ingest", store, "--withdraw", "participants.tsv")
    assert "age" not in cd.open_cohort(store).coords


def test_a_newer_reader_reads_unchanged_files_again(tmp_path, rng, monkeypatch):
    x = walk(rng, 50, 4)
    x[20] = 0
    paths = [write_scan(tmp_path / f"{name}.csv", x) for name in "ab"]
    with monkeypatch.context() as older:
        older.setattr(read_task, "READER_VERSION", ingest_notes.READER_VERSION - 1)
        older.setattr("cyclicdask.readers.volumes.zeroed_rows", lambda values, _: np.zeros(len(values), bool))
        cd.ingest(tmp_path / "store", paths, tr=2)
    assert censored_rows(tmp_path / "store") == []
    summary = cd.ingest(tmp_path / "store", paths[0], tr=2)
    assert (summary.replaced, censored_rows(tmp_path / "store")) == (1, [20])
    assert "an older release read 1 scan" in " ".join(summary.notes)
