import numpy as np
import pandas as pd
import pytest

import cyclicdask as cd
from cyclicdask.errors import JobError
from tests.samples import stored, walk, write_scan


def test_windows_make_any_measure_dynamic(store):
    steps = {
        "cut": cd.Windows(sweep={"length": [60, 100]}, step=30),
        "lead": cd.LeadMatrix(input="cut"),
        "areas": cd.AreaDynamics(input="cut"),
    }
    cd.run(store, cd.Job(steps=steps))
    assert cd.run(store, cd.Job(steps=steps | {"modes": cd.Spectrum(input="lead")})).computed == 6
    results = cd.open_results(store, "job")
    matrix = results["lead"]["matrix"]
    assert matrix.dims == ("scan", "length", "segment", "channel_a", "channel_b")
    window = matrix.sel(length=100).isel(scan=2, segment=3)
    assert (window["start"], window["end"]) == (90, 190)
    np.testing.assert_allclose(window, cd.LeadMatrix()(stored(store, 2)[45:95])["matrix"])
    assert results["modes"]["ratio"].count("segment")[[0, -1]].values.tolist() == [[7, 5], [9, 8]]
    assert results["areas"]["bursts"].sizes["time"] == 50


def test_a_window_that_is_mostly_censored_is_missing(rng):
    x = walk(rng, 100)
    x[22:38] = np.nan
    result = cd.Correlation()(cd.Windows(length=20, step=20)(x, rate=1))
    assert result["matrix"][:, 0, 1].isnull().values.tolist() == [False, True, False, False, False]
    assert result["start"].values.tolist() == [0, 20, 40, 60, 80]


def test_epochs_compare_conditions(tmp_path):
    events = pd.DataFrame(
        {"onset": [20, 220, 420, 900], "duration": 160, "trial_type": ["forth", "back", "forth", "back"]}
    )
    for subject in range(3):
        x = cd.simulate.chain(6, 300, shuffle=False, seed=subject)["series"].values
        x[105:195] = x[105:195, ::-1]
        write_scan(tmp_path / "files" / f"s{subject}.csv", x)
        events[subject // 2 :].to_csv(tmp_path / "files" / f"s{subject}_events.tsv", sep="\t", index=False)
    write_scan(tmp_path / "files" / "bare.csv", x + 1)
    cd.ingest(tmp_path / "s", tmp_path / "files", tr=2)
    steps = {
        "clean": cd.Preprocess(drop_initial=4),
        "blocks": cd.Epochs(input="clean", shift=4),
        "lead": cd.LeadMatrix(input="blocks"),
        "modes": cd.Spectrum(input="lead"),
        "order": cd.CyclicOrder(input="modes", by="condition"),
    }
    assert "has no events" in cd.run(tmp_path / "s", cd.Job(steps=steps)).left_out["sub-bare"]
    results = cd.open_results(tmp_path / "s", "job").compute()
    expected = cd.LeadMatrix()(cd.Preprocess()(x[4:])["series"][108:188])["matrix"]
    np.testing.assert_allclose(results["lead"]["matrix"][2, 0], expected)
    assert np.sign(results["lead"]["matrix"][..., 0, 1].groupby("condition").mean()).values.tolist() == [-1, 1]
    order = results["order"]
    assert order["order"].sel(condition="back").values.tolist() == [f"r{5 - i}" for i in range(6)]
    assert (order["scans"].values.tolist(), order["agreement"].count("segment").values.tolist()) == ([3, 5], [3, 3, 2])
    with pytest.raises(JobError, match="Did you mean 'forth'"):
        cd.run(tmp_path / "s", cd.Job(steps={"blocks": cd.Epochs(conditions=["fourth"])}))
