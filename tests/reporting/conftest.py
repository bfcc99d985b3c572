import numpy as np
import pytest

import cyclicdask as cd

NAMES = ["<b>x</b>", "=1+1", "$\\x$", "../up", 'a"b', "-ünï"]


@pytest.fixture(scope="package")
def names():
    return NAMES


@pytest.fixture(scope="package")
def awkward(tmp_path_factory):
    """A store whose channels, subjects and groups have names that could be taken for markup, formulas or paths."""
    store = tmp_path_factory.mktemp("awkward") / "store"
    series = cd.simulate.cohort()["series"].isel(scan=slice(12), channel=slice(6)).reset_coords(drop=True).copy()
    series[0, :, 2] = 0
    series[11] = np.nan
    series[11, :5] = np.random.default_rng(0).normal(size=(5, 6))
    cd.ingest(
        store,
        series.assign_coords(
            channel=NAMES,
            subject=("scan", np.repeat(NAMES, 2)),
            session=("scan", ["1", "2"] * 6),
            group=("scan", np.repeat(NAMES[:3], 4)),
            **{"age (years)": ("scan", np.repeat([20, 31.5, np.nan, 44, 50, 61], 2))},
        ),
        tr=2,
    )
    steps = {
        "clean": cd.Preprocess(band=(0.008, 0.08), sweep={"gsr": [False, True]}),
        "lead": cd.LeadMatrix(input="clean"),
        "modes": cd.Spectrum(input="lead", modes=2),
        "order": cd.CyclicOrder(input="modes", by="group"),
        "identity": cd.Fingerprint(input="lead"),
        "graph": cd.LeaderGraph(input="lead", group="group"),
    }
    assert len(cd.run(store, cd.Job(steps=steps)).left_out) == 1
    return store
