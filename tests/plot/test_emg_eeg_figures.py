import io

import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

import cyclicdask as cd
from cyclicdask import plot
from cyclicdask.errors import UsageError
from cyclicdask.plot.canvas import MISSING, PALETTE
from cyclicdask.plot.gallery import MAKERS
from cyclicdask.plot.panel import JobData

AWKWARD = ["<b>x</b>", "=1+1", r"$\x$", "_a", "../up"]
SHOWN = [name.replace("$", r"\$") for name in AWKWARD]


def drawn(function, *results, **options):
    figure = Figure(layout="constrained", dpi=40)
    ax = function(*results, ax=figure.subplots(), **options)
    figure.savefig(io.BytesIO(), format="raw")
    return ax


def texts(items):
    return [item.get_text() for item in items]


def legend(ax):
    return texts(ax.get_legend().get_texts())


def panels(kind, result, around=None):
    figures = {}
    for panel in MAKERS[kind](result, around or JobData()):
        figures[panel.name] = Figure(panel.size, layout="constrained", dpi=40)
        panel.draw(figures[panel.name])
    return figures


def bars(collection):
    return [(path.vertices[:, 0].min(), path.vertices[:, 0].max()) for path in collection.get_paths()]


@pytest.fixture(scope="module")
def emg():
    return cd.simulate.emg(2, faulty="muscle03_R", rate=400)


@pytest.fixture(scope="module")
def results(emg):
    ramps = cd.Ramps()(cd.Preprocess(envelope=5, scale="max")(emg), force=emg["force"], raw=emg["series"])
    pca = cd.Embedding(method="pca")(ramps)
    rng = np.random.default_rng(0)
    cohort = xr.DataArray(
        rng.normal(size=(10, 800, 5)),
        dims=("scan", "time", "channel"),
        coords={
            "time": np.arange(800) / 50,
            "channel": AWKWARD,
            "subject": ("scan", np.repeat(AWKWARD, 2)),
            "session": ("scan", ["1", "2"] * 5),
            "group": ("scan", np.repeat(AWKWARD, 2)),
        },
    )
    modes = cd.CouplingModes(bands=((2, 4), (8, 14)), window=2, step=1, surrogates=20, alpha=0.3)(cohort)
    return {
        "cohort": cohort,
        "ramps": ramps,
        "embedding": pca,
        "synergies": cd.Synergies(k=2)(pca, force=emg["force"]),
        "cohort_embedding": cd.CohortEmbedding(method="pca")(cd.LeadMatrix()(cohort)),
        "separability": cd.Separability(target="session", samples=40, method="pca")(
            cohort[:4].assign_coords(subject=("scan", ["a"] * 4))
        ),
        "complexity": xr.Dataset({"bdm": 30 + cohort[:, ::50]}).assign_coords(
            time=("time", np.arange(16) + 0.5, {"units": "s"})
        ),
        "coupling_modes": modes,
        "hmm": cd.Hmm(states=2, restarts=1)(modes["channel_mode"]),
        "hmm_fingerprint": cd.HmmFingerprint(permutations=9, networks={"_a": AWKWARD[:2], r"$\x$": AWKWARD[2:]})(modes),
    }


def test_time_points_are_coloured_by_their_time_in_the_scan(results):
    ramp = results["embedding"].isel(segment=1).dropna("time", subset=["coordinates"])
    ax = drawn(plot.embedding, xr.DataTree(results["embedding"]), segment=1, components=(3, 1))
    np.testing.assert_allclose(ax.collections[0].get_offsets(), ramp["coordinates"][:, [2, 0]])
    np.testing.assert_allclose(ax.collections[0].get_array(), ramp["time"] + ramp["start"])
    assert ax.get_ylabel() == f"Component 1 ({float(ramp['explained'][0]):.0%} of variance)"


def test_time_points_are_coloured_by_cluster(results):
    ax = drawn(plot.embedding, results["embedding"], color=results["synergies"], segment=1)
    assert legend(ax) == ["0", "1"]
    for number, dots in enumerate(ax.collections):
        own = results["synergies"]["cluster"].values[1] == number
        np.testing.assert_allclose(dots.get_offsets(), results["embedding"]["coordinates"].values[1, own, :2])


def test_scans_are_coloured_by_group(results):
    result = results["cohort_embedding"]
    ax = drawn(plot.embedding, result)
    assert legend(ax) == sorted(SHOWN, key=lambda name: name.replace(r"\$", "$"))
    for group, dots, colour in zip(sorted(AWKWARD), ax.collections, PALETTE, strict=False):
        np.testing.assert_allclose(dots.get_offsets(), result["coordinates"][result["group"] == group, :2])
        assert to_hex(dots.get_facecolor()[0]) == colour.lower()


def test_a_scan_without_a_group_is_still_shown(results):
    groups = np.array([None, *"aaaabbbbb"], object)
    ax = drawn(plot.embedding, results["cohort_embedding"].assign_coords(group=("scan", groups)))
    assert legend(ax) == ["a", "b", "unknown"]
    assert [len(dots.get_offsets()) for dots in ax.collections] == [4, 5, 1]


def test_pooled_time_points_are_those_of_one_subject(results):
    result = cd.CohortEmbedding(points="time", method="pca")(results["cohort"])
    ax = drawn(plot.embedding, result, scan=5, color="session")
    assert ax.get_title() == r"subject = \$\x\$"
    for scan, dots in zip((4, 5), ax.collections, strict=True):
        np.testing.assert_allclose(dots.get_offsets(), result["coordinates"][scan, :, :2])
        assert dots.get_rasterized()
    assert list(panels("cohort_embedding", result)) == ["by-time", "by-session", "variance"]


def test_a_single_component_is_drawn_over_time(results):
    result = cd.Embedding(method="pca", components=1)(results["cohort"][0])
    dots = drawn(plot.embedding, result).collections[0].get_offsets()
    np.testing.assert_allclose(dots, np.column_stack([result["time"], result["coordinates"]]))


def test_explained_variance_is_cumulative(results):
    (line,) = drawn(plot.explained_variance, results["embedding"]).lines
    np.testing.assert_allclose(line.get_ydata(), np.median(results["embedding"]["explained"].cumsum("component"), 0))


def test_separability_has_a_bar_for_each_model_and_embedding(results):
    result = results["separability"].copy(deep=True)
    result["pool_accuracy"][0] = [[0.9, 0.8], [0.6, 0.7]]
    ax = drawn(plot.task_separability, result)
    assert [bar.get_height() for bar in ax.patches] == [0.9, 0.6, 0.8, 0.7]
    assert texts(ax.get_xticklabels()) == ["linear SVM", "quadratic SVM"]


def test_ramps_change_colour_with_the_cluster_over_the_force(emg, results):
    found = results["synergies"]
    ax = drawn(plot.force_ramps, found, force=emg["force"])
    np.testing.assert_allclose(ax.lines[0].get_ydata(), np.linalg.norm(emg["force"][:, :3], axis=1))
    for place, ramp in enumerate(ax.collections):
        edges = np.array(bars(ramp))
        np.testing.assert_allclose(edges[1:, 0], found["change_time"][place].dropna("change"))
        np.testing.assert_allclose(edges[[0, -1], [0, 1]], [found["start"][place], found["end"][place]])
    assert legend(ax) == ["cluster 0", "cluster 1", "force"]


def test_the_timeline_starts_each_ramp_at_zero(results):
    found = results["synergies"]
    ax = drawn(plot.synergy_timeline, found)
    assert bars(ax.collections[1])[0] == pytest.approx((0, float(found["change_time"][1, 0] - found["start"][1])))
    assert texts(ax.texts) == [f"p = {p:.2g}" for p in found["p"].values]


def test_activity_leaves_dropped_sensors_blank_and_marks_changes(results):
    ax = drawn(plot.muscle_activity, results["ramps"], synergies=results["synergies"], segment=1)
    blank = np.ma.getmaskarray(ax.images[0].get_array()).all(axis=1)
    assert list(np.array(texts(ax.get_yticklabels()))[blank]) == ["muscle03_L", "muscle03_R"]
    assert ax.lines[0].get_xdata()[0] == results["synergies"]["change_time"][1, 0]


def test_dropped_sensors_tell_spikes_from_partners(results):
    ax = drawn(plot.dropped_sensors, results["ramps"])
    assert texts(ax.get_yticklabels()) == ["muscle03_L", "muscle03_R"]
    assert [[bar.get_width() for bar in own] for own in ax.containers] == [[0, 1], [1, 0]]


def test_correspondence_counts_the_ramps_that_beat_chance():
    result = xr.Dataset({"correspondence": ("scan", [1, 0.1, -0.4, np.nan]), "p": ("scan", [0.01, 0.4, 0.8, np.nan])})
    ax = drawn(plot.force_correspondence, result)
    assert [sum(bar.get_height() for bar in own) for own in ax.containers] == [1, 2]
    assert legend(ax)[:2] == ["p ≤ 0.05 (1)", "p > 0.05 (2)"]


def test_complexity_shades_the_scans_task_blocks(results):
    result = results["complexity"].assign_coords(scan=list("abcdefghij"))
    events = {"a": [(2, 3, "_a"), (6, 1, r"$\x$"), (9, 90, "_a")]}
    (ax,) = panels("complexity", result, JobData(events=events.get))["over-time"].axes
    np.testing.assert_allclose(ax.lines[0].get_ydata()[:16], result["bdm"][0].mean("channel"))
    assert [(span.get_x(), span.get_width()) for span in ax.patches] == [(2, 3), (6, 1), (9, 90)]
    assert ax.patches[0].get_facecolor() == ax.patches[2].get_facecolor() != ax.patches[1].get_facecolor()
    assert legend(ax)[2:] == ["_a", r"\$\x\$"]
    assert ax.get_xlim()[1] < 17


def test_complexity_of_segments_is_drawn_at_their_middles():
    edges = {"start": ("segment", [0.0, 4]), "end": ("segment", [2.0, 6])}
    result = xr.Dataset({"bdm": (("segment", "channel"), [[1.0, 3], [5, np.nan]])}, edges)
    np.testing.assert_allclose(drawn(plot.complexity_over_time, result).lines[0].get_xydata(), [[1, 2], [5, 5]])


def test_windows_in_segments_are_drawn_at_their_middles(results):
    segments = cd.Windows(length=8, step=8)(results["cohort"][0])
    ax = drawn(plot.complexity_over_time, cd.Complexity(window=4)(segments))
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), [2, 6, np.nan, 10, 14, np.nan])
    modes = cd.CouplingModes(bands=((2, 4), (8, 14)), window=2, step=1, surrogates=20, alpha=0.9)(segments)
    ax = drawn(plot.hidden_states, cd.Hmm(states=2)(modes["channel_mode"]), segment=1)
    assert ax.images[0].get_extent()[:2] == [8.5, 15.5]


def test_pooled_segments_keep_their_times_in_the_scan(results):
    windows = cd.Windows(length=8, step=8)(results["cohort"][:2])
    ax = drawn(plot.embedding, cd.Embedding(method="pca")(windows).assign(scans=4))
    np.testing.assert_allclose(ax.collections[0].get_array(), np.tile(results["cohort"]["time"], 2))


def test_errors_are_over_subjects_and_not_scans(results):
    ax = drawn(plot.complexity_by_channel, results["complexity"])
    subjects = results["complexity"]["bdm"].mean("time").groupby("subject").mean()
    points, _, (errors,) = ax.containers[0]
    np.testing.assert_allclose(points.get_ydata().astype(float), subjects.mean("subject"))
    np.testing.assert_allclose(
        np.ptp(errors.get_segments(), axis=1)[:, 1] / 2, subjects.std("subject", ddof=1) / 5**0.5
    )
    assert texts(ax.get_xticklabels()) == SHOWN
    assert legend(drawn(plot.complexity_by_channel, results["complexity"], by="session")) == ["1 (n = 5)", "2 (n = 5)"]


def test_a_mode_across_bands_is_a_pale_form_of_its_slow_band():
    names = ["none", "1-4", "4-8", "8-13", "1-4:4-8", "1-4:8-13", "4-8:8-13"]
    result = xr.Dataset({"channel_mode": (("time", "channel"), np.c_[[0, 2, 4, 5, np.nan, 6]])}, {"coupling": names})
    ax = drawn(plot.modes_over_time, result)
    colours = [to_hex(colour) for colour in ax.images[0].get_array()[0].data]
    assert colours == ["#ffffff", PALETTE[1].lower(), "#99c7e0", "#99c7e0", MISSING, "#eebf99"]
    assert legend(ax) == ["none", "4–8 Hz", "1–4 Hz → faster", "4–8 Hz → faster", "no value"]


def test_a_planted_mode_colours_its_pair():
    bands = ((4, 8), (20, 30))
    series = cd.simulate.coupled_oscillators(2, ["20-30"], bands=bands, rate=100)["series"]
    ax = drawn(plot.modes_by_pair, cd.CouplingModes(bands=bands)(series))
    assert legend(ax)[0] == "20–30 Hz"
    np.testing.assert_allclose(ax.images[0].get_array()[0], [to_rgb(MISSING), to_rgb(PALETTE[1])])


def test_shares_leave_out_the_diagonal(results):
    modes = results["coupling_modes"]
    pairs = modes["share"].values[:, 1:, *np.triu_indices(5, 1)]
    points = drawn(plot.mode_shares, modes).containers[0][0]
    np.testing.assert_allclose(points.get_ydata().astype(float), 100 * pairs.mean(axis=(0, 2)))


def test_transitions_average_modes_but_not_states(results):
    modes, hmm = results["coupling_modes"], results["hmm"]
    image = drawn(plot.transitions, modes, scan=1).images[0].get_array()
    np.testing.assert_allclose(image.filled(np.nan), modes["transition"][1].mean("channel"))
    for function, name in ((plot.transitions, "transition"), (plot.emissions, "emission")):
        ax = drawn(function, hmm, scan=1, channel="_a")
        np.testing.assert_allclose(ax.images[0].get_array(), hmm[name][1].sel(channel="_a"))
        assert ax.get_title() == "scan = 1, channel = _a"


def test_hidden_states_follow_the_path(results):
    image = drawn(plot.hidden_states, results["hmm"], scan=2).images[0].get_array()
    colours = np.array([to_rgb(colour) for colour in PALETTE])
    np.testing.assert_allclose(image, colours[results["hmm"]["path"].values[2].T.astype(int)])


def test_identification_is_drawn_against_chance(results):
    result = results["hmm_fingerprint"]
    ax = drawn(plot.identification_accuracy, result, per="network")
    assert [bar.get_height() for bar in ax.patches] == list(result["network_accuracy"].values)
    assert [line.get_ydata()[0] for line in ax.lines] == [result["accuracy"], result["chance"]]
    assert texts(ax.get_xticklabels()) == ["_a", r"\$\x\$"]


PANELS = {
    "embedding": ["by-time", "variance"],
    "cohort_embedding": ["scans", "by-session", "variance"],
    "separability": ["accuracy"],
    "ramps": ["ramps", "activity", "dropped"],
    "synergies": ["clusters", "correspondence"],
    "complexity": ["over-time", "by-channel"],
    "coupling_modes": ["over-time", "by-pair", "shares", "transitions"],
    "hmm": ["states", "transitions", "emissions"],
    "hmm_fingerprint": ["by-network", "by-channel", "identification"],
}


@pytest.mark.parametrize("kind", PANELS)
def test_panels_are_drawn_only_where_there_are_values(kind, results):
    result = results[kind]
    variants = [result, result.chunk()]
    if "scan" in result.dims and kind != "cohort_embedding":
        variants += [
            result.isel(scan=[0]),
            result.isel(scan=0),
            result.expand_dims(segment=2).assign_coords(start=("segment", [0.0, 20]), end=("segment", [16.0, 36])),
        ]
    for variant in variants:
        figures = panels(kind, variant)
        assert list(figures) == PANELS[kind]
        assert all(figure.axes[0].has_data() for figure in figures.values())
    numbers = result.drop_vars("taken_for", errors="ignore")
    blank = numbers.map(lambda own: own * (0 if own.dtype.kind == "i" else np.nan)).drop_vars("peak", errors="ignore")
    assert not panels(kind, blank)
    if "scan" in result.dims:
        assert not panels(kind, result.isel(scan=slice(0)))


def test_synergies_show_the_embedding_that_they_read(results):
    found = results["synergies"].assign_attrs(parameters='{"input": "pca"}')
    (ax,) = panels("synergies", found, JobData({"pca": results["embedding"]}))["embedding"].axes
    assert legend(ax) == ["0", "1"]


def test_the_first_scan_with_values_is_shown(results):
    result = results["complexity"].assign_coords(scan=range(10)).where(lambda own: own["scan"] > 1)
    assert drawn(plot.complexity_over_time, result).get_title() == "scan = 2"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"segment": 9}, "no segment 9"), ({"color": "age"}, "no column 'age'"), ({"components": (0, 1)}, "from 1 to 3")],
)
def test_a_wrong_choice_is_named(results, options, message):
    with pytest.raises(UsageError, match=message):
        drawn(plot.embedding, results["embedding"], **options)


def test_a_sweep_or_another_step_is_refused(results):
    with pytest.raises(UsageError, match=r"\.sel\(alpha="):
        drawn(plot.embedding, results["embedding"].expand_dims(alpha=[1, 2]))
    with pytest.raises(UsageError, match="needs 'coordinates'"):
        drawn(plot.embedding, results["ramps"])
