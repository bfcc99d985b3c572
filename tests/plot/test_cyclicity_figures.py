"""Figures draw the results' own values, in the right order, and show names as plain text."""

from xml.etree import ElementTree

import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import cyclicdask as cd
from cyclicdask import plot
from cyclicdask.errors import UsageError
from cyclicdask.model.output import PAIR
from cyclicdask.plot.canvas import PALETTE
from cyclicdask.plot.gallery import panels, render
from cyclicdask.plot.panel import JobData
from tests.samples import walk

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
ODD = ["<b>x</b>", "=1+1", r"$\x$", "_a", "../up"]
NAMES = [*ODD, "f", "g", "h", "i"]
ORANGE = to_rgba(PALETTE[1])
STEPS = {
    "clean": {"kind": "preprocess", "keep": True},
    "lead": {"kind": "lead_matrix", "input": "clean"},
    "modes": {"kind": "spectrum", "input": "lead"},
    "dominant": {"kind": "dominant_channels", "input": "modes", "by": "group", "top": 3},
    "order": {"kind": "cyclic_order", "input": "modes", "by": "group"},
    "areas": {"kind": "area_dynamics", "input": "clean", "method": "persistence", "pairs": [ODD[2:4]]},
    "difference": {"kind": "group_difference", "input": "lead", "group": "group", "permutations": 99},
    "wilks": {"kind": "wilks", "input": "lead", "group": "group", "top": 6, "subsamples": 20},
    "graph": {"kind": "leader_graph", "input": "lead", "group": "group", "pairs": "wilks"},
    "components": {"kind": "loadings", "input": "lead", "group": "group"},
    "classify": {"kind": "classify", "input": "lead", "target": "group", "repeats": 3, "components": 2},
    "swept": {"kind": "lead_matrix", "input": "clean", "sweep": {"whiten": [False, True]}},
    "identity": {"kind": "fingerprint", "input": "swept", "permutations": 9},
    "windows": {"kind": "windows", "input": "clean", "length": 120},
    "window_lead": {"kind": "lead_matrix", "input": "windows"},
    "window_modes": {"kind": "spectrum", "input": "window_lead"},
    "window_areas": {"kind": "area_dynamics", "input": "windows", "pairs": [ODD[2:4]]},
    "signature": {"kind": "signature", "input": "clean"},
}
TABLE = xr.Dataset(
    {"network": ("channel", [ODD[2]] * 4 + [ODD[3]] * 4 + [f"{ODD[2]}+{ODD[3]}"])},
    {"channel": NAMES, "x": ("channel", np.arange(9.0) * 10), "y": ("channel", np.arange(9.0) ** 2 % 7 * 10)},
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    store = tmp_path_factory.mktemp("figures")
    series = cd.simulate.cohort(12, channels=9, chained=6, samples=120, effect=1)["series"]
    cd.ingest(store, series.assign_coords(channel=NAMES, group=("scan", np.tile(np.repeat(ODD[2:4], 2), 6))))
    cd.run(store, cd.Job(name="figures", steps=STEPS))
    return cd.open_results(store, "figures")


def drawn(function, result, **options):
    ax = Figure().subplots()
    assert function(result, **options, ax=ax) is ax
    return ax


def ticks(ax):
    return [label.get_text().replace(r"\$", "$") for label in ax.get_yticklabels()]


def cells(ax):
    return np.ma.filled(ax.images[0].get_array().astype(float), np.nan)


def texts(panel):
    root = ElementTree.fromstring(render(panel, "svg", 40))
    return [element.text for element in root.iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("channels", [3, 8, 41])
def test_any_lead_matrix_is_in_the_order_of_its_spectrum(channels, rng):
    x = walk(rng, channels=channels + 1)
    x[:, 1] = 0
    lead = cd.LeadMatrix()(x)
    rank = cd.Spectrum(modes=1)(lead)["rank"]
    assert ticks(drawn(plot.pair_matrix, lead)) == [str(name) for name in np.argsort(rank.values.ravel())]


def test_lead_matrix_is_in_the_planted_order_and_centred():
    truth = cd.simulate.chain()
    lead = cd.LeadMatrix()(truth["series"])
    ax, order = drawn(plot.pair_matrix, lead), list(truth["order"].values)
    assert ticks(ax) == order
    assert_allclose(cells(ax), lead["matrix"].sel(channel_a=order, channel_b=order))
    assert_allclose(ax.images[0].get_clim(), np.abs(lead["matrix"].values).max() * np.array([-1, 1]))


def test_matrix_of_the_cohort_or_of_one_scan(results):
    matrix = results["lead"]["matrix"]
    assert_allclose(cells(drawn(plot.pair_matrix, results["lead"], order=None)), matrix.mean("scan"))
    ax = drawn(plot.pair_matrix, results["lead"], scan="sub-03/ses-2", order=ODD[::-1])
    assert_allclose(cells(ax), matrix.sel(scan="sub-03/ses-2", channel_a=ODD[::-1], channel_b=ODD[::-1]))


def test_a_dead_channel_goes_last(results):
    lead = results["lead"].to_dataset()
    ax = drawn(plot.pair_matrix, lead.where((lead.channel_a != "=1+1") & (lead.channel_b != "=1+1")))
    assert ticks(ax)[-1] == "=1+1"
    assert np.isnan(cells(ax)).sum() == 17


def test_wrong_arguments_say_what_to_do(results):
    for function, step, options, message in [
        (plot.pair_matrix, "swept", {}, r"\.sel\(whiten=False\)"),
        (plot.identification_matrix, "identity", {}, r"\.sel\(whiten=False\)"),
        (plot.bursts, "window_areas", {}, r"\.sel\(segment=0\)"),
        (plot.pair_matrix, "lead", {"scan": "sub-3/ses-2"}, "Did you mean 'sub-03/ses-2'"),
        (plot.spectrum, "lead", {}, "needs 'eigenvalue'"),
        (plot.salient_positions, "wilks", {}, "channel-table"),
        (plot.sweep_table, "classify", {}, "no swept dimension"),
    ]:
        with pytest.raises(UsageError, match=message):
            drawn(function, results[step], **options)
    with pytest.raises(UsageError, match=r"\.sel\(gsr=True\)"):
        drawn(plot.permutation_counts, results["order"].to_dataset().expand_dims(gsr=[True, False]))


def test_spectrum_and_ratios(results):
    modes = results["modes"].to_dataset().compute()
    assert_allclose(drawn(plot.spectrum, modes).lines[0].get_ydata(), modes["eigenvalue"].median("scan"))
    modes["ratio"][0] = np.inf
    ax = drawn(plot.ratio_histogram, modes)
    assert sum(bar.get_height() for bar in ax.patches) == 23
    assert "1 with an infinite" in ax.get_title()


def test_constellation_has_the_ellipse_that_the_step_fitted(results):
    scan = {"scan": "sub-02/ses-1"}
    ax, (a, b, c) = drawn(plot.constellation, results["modes"], **scan), results["dominant"]["ellipse"].sel(scan).values
    x, y = ax.lines[0].get_data()
    assert_allclose((a * x * x + 2 * b * x * y + c * y * y)[np.isfinite(x)], 1)
    x, y = ax.collections[0].get_offsets().T
    assert_allclose(x + 1j * y, results["modes"]["vector"].sel(scan)[0])
    assert_array_equal((ax.collections[0].get_facecolors() == ORANGE).all(1), a * x * x + 2 * b * x * y + c * y * y > 1)


def test_dominant_channels_are_sorted_and_marked(results):
    ax = drawn(plot.dominant_channels, results["dominant"])
    shown = results["dominant"].to_dataset().sel(channel=ticks(ax))
    assert [bar.get_width() for bar in ax.patches] == list(shown["share"].values) == sorted(shown["share"].values)[::-1]
    assert [bar.get_facecolor() == ORANGE for bar in ax.patches] == list(shown["dominant"].values)
    ax = drawn(plot.largest_moduli, results["dominant"])
    assert_allclose([line.get_xdata() for line in ax.lines], results["dominant"]["top_share"].sel(channel=ticks(ax)))


def test_counts_follow_the_groups_order(results):
    ax, own = drawn(plot.permutation_counts, results["order"], group="_a"), results["order"].sel(group="_a")
    assert ticks(ax) == list(own["order"].values)
    assert_array_equal(cells(ax), own["counts"].sel(channel=ticks(ax)))


@pytest.mark.parametrize(("step", "choice"), [("areas", {}), ("window_areas", {"segment": 1})])
def test_shaded_events_span_their_area_on_the_curve(results, step, choice):
    result = results[step].to_dataset().sel(choice)
    ax = drawn(plot.area_curve, result)
    areas = result["event_area"][0, 0].dropna("event").values
    rises = [np.diff(np.interp(span.get_bbox().intervalx, *ax.lines[0].get_data()))[0] for span in ax.patches]
    assert len(areas)
    assert_allclose(rises, areas)
    assert [span.get_facecolor()[:3] == ORANGE[:3] for span in ax.patches] == list(areas > 0)


def test_persistence_pairs_minima_with_maxima():
    curve = xr.Dataset({"curve": (("pair", "time"), [[3.0, -4, 1, 0, 1, -4, 3]])}, {"pair": ["a → b"]})
    curve["curve"][0, 5] -= 1e-9
    points = drawn(plot.persistence_diagram, curve).collections[0]
    assert_allclose(points.get_offsets(), [[0, 1], [-4, 1], [-4, 3], [1, 0], [1, -4], [3, -4], [3, -4]], atol=1e-6)
    assert list((points.get_facecolors() == ORANGE).all(axis=1)) == [False, True, True] + [False] * 4


def test_bursts_with_task_blocks(results):
    ax = drawn(plot.bursts, results["areas"], scan="sub-02/ses-1", events=[(10, 20, "_a"), (60, 5, "_a")])
    assert_array_equal(ax.lines[0].get_data(), [2 * np.arange(120), results["areas"]["bursts"][2]])
    assert [tuple(span.get_bbox().intervalx) for span in ax.patches] == [(10, 30), (60, 65)]
    assert ([text.get_text() for text in ax.get_legend().get_texts()], ax.get_xlabel()) == (["_a"], "Time (s)")


def test_scans_at_two_rates_keep_their_own_clocks(rng):
    scans = [
        xr.DataArray(
            rng.normal(size=(size, 3)), {"time": ("time", np.arange(size) * tr, {"units": "s"})}, ("time", "channel")
        )
        for size, tr in [(50, 2.0), (40, 0.5)]
    ]
    ax = drawn(plot.bursts, cd.AreaDynamics()(scans), scan=1)
    assert_allclose(ax.lines[0].get_xdata()[:40], np.arange(40) * 0.5)


def test_scores(results):
    identity, confusion = results["identity"].to_dataset(), results["classify"]["confusion"]
    assert_array_equal(cells(drawn(plot.identification_matrix, identity.sel(whiten=True))), identity["confusion"][1])
    assert [text.get_text() for text in drawn(plot.sweep_table, identity).texts] == [
        f"{value:.3f}" for value in identity["accuracy"].values
    ]
    assert_allclose(cells(drawn(plot.confusion_matrix, results["classify"])), confusion / confusion.sum("predicted"))


def test_group_differences_mark_the_significant_pairs(results):
    ax, found = drawn(plot.group_differences, results["difference"]), results["difference"]["p_fwe"].values <= 0.05
    assert found.any()
    assert_array_equal(ax.collections[0].get_offsets()[:, ::-1], np.argwhere(found))
    assert_allclose(cells(ax), results["difference"]["t"])
    assert sum(ax.images[0].get_clim()) == 0
    assert f"in {found.sum() // 2} of 36 tests" in ax.get_title()


def test_arrows_run_from_leader_to_follower(results):
    ax, own = drawn(plot.leader_graph, results["graph"], group="_a"), results["graph"].sel(group="_a")
    at = {tuple(text.xy): text.get_text().replace(r"\$", "$") for text in ax.texts if text.get_text()}
    arrows = {(at[tuple(text.xyann)], at[tuple(text.xy)]) for text in ax.texts if text.arrow_patch}
    assert arrows == {(NAMES[a], NAMES[b]) for a, b in np.argwhere(own["consistency"].values > 0)}
    assert all(x == own["layer"].sel(channel=name) for (x, _), name in at.items())


def test_salient_pairs_by_name_network_and_position():
    t = np.zeros((9, 9))
    t[0, 5], t[1, 8], t[2, 3] = -5, 4, 1
    result = xr.Dataset({"t": (PAIR, t - t.T)}, {"channel_a": NAMES, "channel_b": NAMES})
    assert ticks(drawn(plot.salient_pairs, result)) == ["f → <b>x</b>", "=1+1 → i", r"$\x$ → _a"]
    assert_array_equal(cells(drawn(plot.salient_networks, result, top=2, channels=TABLE)), [[1, 2], [2, 0]])
    labelled = result.assign_coords(channel_a_network_a=("channel_a", TABLE["network"].values))
    assert_array_equal(cells(drawn(plot.salient_networks, labelled, top=2)), [[1, 2], [2, 0]])
    ax = drawn(plot.salient_positions, result, top=1, channels=TABLE)
    assert [(text.xyann, text.xy) for text in ax.texts if text.arrow_patch] == [((50, 40), (0, 0))]


@pytest.mark.parametrize(
    ("step", "names", "shown"),
    [
        ("clean", ["series"], ODD),
        ("lead", ["matrix"], ODD),
        ("dominant", ["dominant"], ODD),
        ("order", ["counts-1", "template-1", "counts-2", "template-2"], [*ODD, r"group = $\x$"]),
        ("areas", ["direction", "bursts", "curve-1", "persistence-1"], ODD),
        ("difference", ["difference", "pairs", "networks", "positions"], ODD),
        ("graph", ["graph-1", "graph-2"], [r"group = $\x$"]),
        ("components", ["component-1", "component-2"], ODD),
        ("classify", ["confusion", "pairs", "networks", "positions"], ODD),
        ("window_modes", ["spectrum", "ratio", "constellation"], ["72 segments"]),
        ("window_areas", ["direction", "bursts", "curve-1"], ["segment = 0"]),
        ("signature", ["level_1", "level_2", "level_3"], ODD),
    ],
)
def test_panels_show_names_as_text(results, step, names, shown):
    found = panels(results[step].to_dataset(), JobData(channels=TABLE, events=lambda scan: [(0, 9, ODD[2])]))
    assert [panel.name for panel in found] == names
    written = "\n".join(text for panel in found for text in texts(panel) if text)
    assert [name for name in shown if name not in written] == []
    assert r"\$" not in written


def test_a_sweep_shows_its_table_and_its_first_setting(results):
    table, first = panels(results["identity"].to_dataset(), JobData(), ["whiten"])
    assert {"False", "True"} <= set(texts(table))
    assert first.caption.endswith("first setting: whiten = False.")


@pytest.mark.parametrize("step", ["clean", "lead", "modes", "areas", "window_modes", "signature"])
def test_missing_empty_and_single_scans(results, step):
    result = results[step].to_dataset()
    assert panels(result.where(False), JobData()) == []
    assert panels(result.isel(scan=[]), JobData()) == []
    found = panels(result.isel(scan=[0]), JobData())
    assert found
    assert all(render(panel, "png", 20).startswith(b"\x89PNG") for panel in found)


@pytest.mark.parametrize("step", ["dominant", "difference", "wilks", "graph", "components", "classify"])
def test_cohort_results_without_values_have_no_panels(results, step):
    result = results[step].to_dataset()
    blank = result.assign({name: array.where(False) for name, array in result.items() if array.dtype.kind == "f"})
    assert panels(blank, JobData(channels=TABLE)) == []


def test_a_panel_is_reduced_once_and_renders_alike_each_time(results):
    computed = []
    with Callback(start=computed.append):
        [panel] = panels(results["lead"].to_dataset(), JobData())
        pdf, svg = render(panel, "pdf"), render(panel, "svg")
    assert len(computed) == 1
    assert (pdf, svg) == (render(panel, "pdf"), render(panel, "svg"))
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
