"""What every step in the catalogue promises."""

import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import ScanError
from cyclicdask.jobs.catalogue import kinds, step_class
from cyclicdask.model.step import CohortStep

STEPS = {
    "preprocess": cd.Preprocess(band=(0.008, 0.2), gsr=True, keep=True),
    "lead_matrix": cd.LeadMatrix(input="preprocess"),
    "spectrum": cd.Spectrum(input="lead_matrix"),
    "area_dynamics": cd.AreaDynamics(input="preprocess", pairs=[("roi00", "roi01")], surrogates=19),
    "dominant_channels": cd.DominantChannels(input="spectrum", by="group"),
    "cyclic_order": cd.CyclicOrder(input="spectrum"),
    "correlation": cd.Correlation(input="preprocess", partial=True),
    "tangent": cd.Tangent(input="preprocess"),
    "lagged_correlation": cd.LaggedCorrelation(input="preprocess", max_lag=6),
    "dtw": cd.Dtw(input="preprocess"),
    "signature": cd.Signature(input="preprocess"),
    "winding_number": cd.WindingNumber(input="preprocess"),
    "cyclicity_test": cd.CyclicityTest(input="preprocess", surrogates=99),
    "windows": cd.Windows(input="preprocess", length=60),
    "epochs": cd.Epochs(input="preprocess"),
    "embedding": cd.Embedding(input="preprocess"),
    "ramps": cd.Ramps(input="preprocess"),
    "synergies": cd.Synergies(input="embedding"),
    "cohort_embedding": cd.CohortEmbedding(input="lead_matrix"),
    "separability": cd.Separability(input="preprocess", target="group", samples=200),
    "fingerprint": cd.Fingerprint(input="lead_matrix"),
    "group_difference": cd.GroupDifference(input="lead_matrix", group="group", permutations=99, network_threshold=1.5),
    "wilks": cd.Wilks(input="spectrum", group="group", top=2),
    "leader_graph": cd.LeaderGraph(input="lead_matrix", group="group"),
    "loadings": cd.Loadings(input="area_dynamics", group="group"),
    "demographics": cd.Demographics(group="group", variables=["session"]),
    "classify": cd.Classify(input="lead_matrix", target="group", repeats=6, permutations=3),
    "complexity": cd.Complexity(input="preprocess"),
    "coupling_modes": cd.CouplingModes(input="preprocess", bands=[(0.01, 0.05), (0.05, 0.2)], window=40, alpha=0.5),
    "hmm": cd.Hmm(input="coupling_modes", symbols=4),
    "hmm_fingerprint": cd.HmmFingerprint(input="coupling_modes"),
    "robustness": cd.Robustness(input="swept", parameter="closure"),
}
PER_SCAN = [kind for kind, step in STEPS.items() if not isinstance(step, CohortStep) and kind != "tangent"]
EVENTS = {"onset": [0, 70], "duration": [50, 30], "trial_type": ["a", "b"]}
FORCE = xr.DataArray(
    1 - np.cos(np.arange(90) / 5), {"force_time": ("force_time", 2.0 * np.arange(90), {"units": "s"})}, "force_time"
).expand_dims(force_channel=["Fz"], axis=1)
CLOSURES = ["chord", "end_match"]
SEED = 5


@pytest.fixture(scope="module")
def series():
    """With a dead channel, censored rows and a shorter scan."""
    series = cd.simulate.cohort(8, 2, channels=7, chained=5, samples=90, noise=1)["series"]
    series[1, :, 3], series[2, [20, 21, 50]], series[3, 70:] = 4.0, np.nan, np.nan
    return series


def run_all(series, store, **where):
    events = zip(("onset", "duration", "condition"), EVENTS.values(), strict=True)
    cd.ingest(
        store,
        series.to_dataset()
        .assign(force=FORCE.expand_dims(scan=series["scan"].values))
        .assign({f"event_{name}": (("scan", "event"), [values] * 16) for name, values in events}),
    )
    swept = cd.LeadMatrix(input="preprocess", sweep={"closure": CLOSURES})
    assert not cd.run(store, cd.Job(seed=SEED, steps=STEPS | {"swept": swept}), **where).left_out
    return cd.open_results(store, "job").compute()


@pytest.fixture(scope="module")
def published(series, tmp_path_factory):
    return run_all(series, tmp_path_factory.mktemp("contract"))


def test_every_step_gives_the_same_on_worker_processes(series, published, tmp_path):
    xr.testing.assert_identical(run_all(series, tmp_path, workers=2), published)


def called(kind, data):
    if kind == "swept":
        parts = [cd.LeadMatrix(closure=closure)(called("preprocess", data)) for closure in CLOSURES]
        return xr.concat(parts, "closure").assign_coords(closure=CLOSURES)
    step = STEPS[kind]
    return step(called(step.input, data) if step.input else data, seed=SEED, **attached(kind))


def attached(kind):
    return {"epochs": {"events": EVENTS}, "ramps": {"force": FORCE}, "synergies": {"force": FORCE}}.get(kind, {})


def test_every_kind_is_covered_and_exported():
    assert sorted(STEPS) == sorted(kinds())
    for kind in kinds():
        model = step_class(kind)
        assert model.kind == kind
        assert getattr(cd, model.__name__) is model
        assert all(field.description for field in model.model_fields.values())


@pytest.mark.parametrize("kind", STEPS)
def test_the_job_equals_the_call_and_matches_the_declaration(kind, series, published):
    step, before = STEPS[kind], series.copy(deep=True)
    direct = called(kind, series)
    xr.testing.assert_identical(series, before)
    xr.testing.assert_identical(direct, called(kind, series))
    assert set(step.declared()) <= set(direct.variables)
    for name, output in step.declared().items():
        ours, theirs = direct[name], published[kind][name]
        assert ours.dims == theirs.dims
        assert tuple(dim for dim in ours.dims if dim in output.dims) == output.dims
        if output.kind == "text":
            assert (ours.fillna("").values == theirs.fillna("").values).all()
        else:
            np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("kind", PER_SCAN)
def test_a_dead_channel_is_missing_and_changes_no_other(kind, series):
    with_dead, without = called(kind, series[1]), called(kind, series[1].drop_sel(channel="roi03"))
    for name, variable in with_dead.data_vars.items():
        dims = [dim for dim in variable.dims if dim.startswith("channel")]
        assert all(variable.sel({dim: "roi03"}).isnull().all() for dim in dims)
        if variable.dtype.kind != "O":
            np.testing.assert_allclose(variable.drop_sel(dict.fromkeys(dims, "roi03")), without[name], atol=1e-9)


@pytest.mark.parametrize("kind", PER_SCAN)
def test_censored_rows_leave_values_and_censored_ends_are_trimmed(kind, series):
    headline = next(iter(STEPS[kind].declared()))
    assert called(kind, series[2])[headline].notnull().mean() > 0.5
    xr.testing.assert_allclose(called(kind, series[3]), called(kind, series[3, :70]))


@pytest.mark.parametrize("kind", [kind for kind in PER_SCAN if "series" in STEPS[kind].takes.variables])
@pytest.mark.parametrize("samples", range(7))
def test_a_very_short_scan_gets_a_result_or_a_reason(kind, samples, series):
    try:
        result = STEPS[kind](series[0, :samples], rate=0.5, **attached(kind))
    except ScanError as error:
        assert "samples" in str(error)
    else:
        assert samples >= 3
        assert result[next(iter(STEPS[kind].declared()))].notnull().any()
