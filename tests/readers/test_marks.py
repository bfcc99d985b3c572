"""Bad spans, joins and events, wherever a file keeps them."""

import mne
import numpy as np
import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from cyclicdask.readers import marks
from tests.samples import censored_rows, stored, stored_events, walk, write_events, write_scan, write_table


@pytest.mark.parametrize(
    ("text", "rate", "meaning"),
    [
        *[(text, 100, "bad_spans") for text in ("BAD_blink", "bad muscle", "Comment/BAD_x", "Bad Interval/user")],
        *[(text, 100, "joins") for text in ("boundary", "EDGE boundary", "BAD boundary", "New Segment/")],
        *[(text, 100, "events") for text in ("go", "Stimulus/S  1", "edges", "feedback/bad")],
        ("BAD_motion", 0.5, "bad_spans"),
        ("bad", 0.5, "events"),
        ("boundary", 0.5, "events"),
        ("BAD_motion", None, "events"),
    ],
)
def test_what_a_mark_means(text, rate, meaning):
    found = marks.interpret([(4, 2, text)], rate)
    assert [name for name, own in found._asdict().items() if own] == [meaning]


def test_skipped_samples_are_censored_and_end_in_a_join():
    assert marks.interpret([(4, 2, "BAD_ACQ_SKIP")], 100) == ([(4, 2, "BAD_ACQ_SKIP")], [600], [])


def test_spans_are_clipped_and_an_instant_covers_one_row():
    spans = [(-1, 1.2, ""), (0.5, 0, ""), (0.9, 5, ""), (-3, 1, "")]
    assert np.flatnonzero(marks.rows_in(spans, 10, 10)).tolist() == [0, 1, 5, 9]


def test_rows_of_zeros_are_censored_as_empty_rows_are(tmp_path, rng):
    x = walk(rng, 60, 4)
    gone = np.isin(np.arange(60) % 10, (4, 5))
    np.savetxt(tmp_path / "a.1D", np.where(gone[:, None], 0, x))
    summary = cd.ingest(tmp_path / "store", tmp_path / "a.1D", tr=2)
    assert censored_rows(tmp_path / "store") == np.flatnonzero(gone).tolist()
    assert "every signal is zero" in summary.notes[0]


def test_zeros_stay_where_they_are_natural(tmp_path, rng):
    cd.ingest(tmp_path / "store", write_scan(tmp_path / "spikes.csv", rng.poisson(0.3, (200, 4))), rate=100)
    assert censored_rows(tmp_path / "store") == []


@pytest.mark.parametrize(
    ("confounds", "flag"),
    [("desc-confounds_timeseries", "non_steady_state_outlier0"), ("bold_confounds", "NonSteadyStateOutlier0")],
)
def test_volumes_before_the_steady_state_are_censored(confounds, flag, tmp_path, rng):
    write_scan(tmp_path / "data/sub-1_task-rest_timeseries.tsv", walk(rng, 50, 4))
    write_table(tmp_path / f"data/sub-1_task-rest_{confounds}.tsv", [f"{flag}0", f"{flag}1"], np.eye(50)[:, :2])
    cd.ingest(tmp_path / "store", tmp_path / "data", tr=2)
    assert censored_rows(tmp_path / "store") == [0, 1]


def test_a_dot_in_a_name_does_not_hide_the_sidecar_of_a_scrubbed_scan(tmp_path, rng):
    name = "sub-1_task-rest_seg-A_desc-denoiseScrubbing.5_timeseries"
    write_scan(tmp_path / f"data/{name}.tsv", walk(rng, 50, 4))
    (tmp_path / f"data/{name}.json").write_text('{"NumberOfVolumesDiscardedByMotionScrubbing": 3}')
    with pytest.raises(UsageError, match="3 volumes were deleted"):
        cd.ingest(tmp_path / "store", tmp_path / "data", tr=2)


@pytest.mark.parametrize(
    ("kinds", "conditions"),
    [
        (["n/a"] * 3, ["11", "22", "11"]),
        (["tone"] * 3, ["tone/11", "tone/22", "tone/11"]),
        (["low", "high", "low"], ["low", "high", "low"]),
    ],
)
def test_codes_in_the_value_column_tell_events_apart(kinds, conditions, tmp_path, rng):
    write_scan(tmp_path / "data/a.csv", walk(rng, 200, 3))
    rows = zip([2, 6, 10], [2] * 3, kinds, [11, 22, 11], strict=True)
    write_table(tmp_path / "data/a_events.tsv", ["onset", "duration", "trial_type", "value"], rows)
    cd.ingest(tmp_path / "store", tmp_path / "data", rate=10)
    assert [text for _, _, text in stored_events(tmp_path / "store")] == conditions


def triggered(rng):
    codes = np.zeros(1000)
    codes[100:110] = 5
    codes[400:450] = 7
    return np.column_stack([walk(rng, 1000, 3), codes])


def test_a_trigger_channel_gives_events(tmp_path, rng):
    x = triggered(rng)
    info = mne.create_info(["a", "b", "c", "codes"], 100, ["eeg"] * 3 + ["stim"])
    cd.ingest(tmp_path / "typed", mne.io.RawArray(x.T, info, first_samp=250, verbose="error"))
    cd.ingest(tmp_path / "named", write_scan(tmp_path / "a.csv", x, ["a", "b", "c", "Trigger"]), rate=100)
    for store in (tmp_path / "typed", tmp_path / "named"):
        assert stored_events(store) == [(1, 0.1, "5"), (4, 0.5, "7")]
        assert stored(store)["channel"].values.tolist() == ["a", "b", "c"]


def test_a_table_replaces_the_files_events_and_adds_to_its_bad_spans(tmp_path, rng):
    info = mne.create_info(["a", "b", "c", "codes"], 100, ["eeg"] * 3 + ["stim"])
    raw = mne.io.RawArray(triggered(rng).T, info, verbose="error")
    write_events(tmp_path / "data/sub-1_task-a_events.tsv", [(1, 2, "go"), (6, 0.02, "BAD_jump")])
    raw.set_annotations(mne.Annotations([8], [0.02], ["BAD_blink"])).save(tmp_path / "data/sub-1_task-a_eeg.fif")
    cd.ingest(tmp_path / "store", tmp_path / "data")
    assert stored_events(tmp_path / "store") == [(1, 2, "go")]
    assert censored_rows(tmp_path / "store") == [600, 601, 800, 801]
