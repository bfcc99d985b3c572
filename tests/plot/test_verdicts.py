"""A figure claims no more than the test behind it allows."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import cyclicdask as cd
from cyclicdask import plot
from cyclicdask.model.findings import p_text
from cyclicdask.model.output import PAIR
from cyclicdask.plot.canvas import PALETTE
from cyclicdask.plot.gallery import panels
from cyclicdask.plot.panel import JobData
from tests.samples import spectra

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
STEPS = {
    "lead": cd.LeadMatrix(),
    "modes": cd.Spectrum(input="lead"),
    "dominant": cd.DominantChannels(input="modes"),
    "order": cd.CyclicOrder(input="modes"),
}


def published(store, series, steps):
    cd.ingest(store, series)
    cd.run(store, cd.Job(steps=steps))
    return {name: step.to_dataset() for name, step in cd.open_results(store, "job").children.items()}


def figures(result, steps=None, swept=()):
    """Each panel's axes and caption, by name."""
    found = {}
    for panel in panels(result, JobData(steps or {}), swept):
        figure = Figure()
        panel.draw(figure)
        found[panel.name] = figure.axes[0], panel.caption
    return found


def texts(items):
    return [item.get_text() for item in items]


@pytest.fixture(scope="module")
def wave(tmp_path_factory):
    series = cd.simulate.cohort(12, 1, channels=8, chained=6, samples=120)["series"]
    return published(tmp_path_factory.mktemp("wave"), series, STEPS)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    series = cd.simulate.cohort(12, 1, channels=8, samples=120)["series"]
    series[:] = np.random.default_rng(0).normal(size=series.shape)
    return published(tmp_path_factory.mktemp("noise"), series, STEPS)


@pytest.mark.parametrize("step", ["lead", "dominant", "order"])
def test_without_a_consistent_order_no_figure_shows_one(noise, step):
    verdict = f"o consistent order ({p_text(float(noise['order']['p']))})"
    for ax, caption in figures(noise[step], noise).values():
        assert verdict in ax.get_title()
        assert not ax.texts
        assert "leader to follower" not in f"{caption} {ax.get_xlabel()} {ax.get_ylabel()}"
        if ax.images:
            assert texts(ax.get_yticklabels()) == noise["order"]["channel"].values.tolist()
    assert not figures(noise["order"])["counts"][0].get_xticks().size


def test_a_consistent_order_has_its_p_and_its_intervals(wave):
    order = wave["order"].compute()
    found = figures(order) | figures(wave["lead"], wave)
    assert [ax.get_title().splitlines()[-1] for ax, _ in found.values()] == [
        f"A consistent order ({p_text(float(order['p']))})"
    ] * 3
    intervals = order["position_interval"].sel(channel=order["order"].values).values
    lines = np.array(found["counts"][0].collections[0].get_segments())
    assert_allclose(lines[..., 0], intervals + np.array([-0.4, 0.4]))
    assert_allclose(lines[:, 0, 1], range(8))
    listed = zip(range(1, 9), order["order"].values, *intervals.T, strict=True)
    expected = [f"{number}  {name} ({low:.0f}-{high:.0f})" for number, name, low, high in listed]
    assert texts(found["template"][0].get_legend().get_texts()) == expected


def test_an_order_without_a_p_is_drawn_as_untested(wave):
    order = wave["order"].compute()
    for result in order.assign(p=np.nan), order.drop_vars("p"):
        found = figures(result)
        assert texts(found["counts"][0].get_yticklabels()) == order["order"].values.tolist()
        assert len(found["template"][0].texts) == 8
        assert all("Untested order" in ax.get_title() and "untested" in caption for ax, caption in found.values())
    assert "Untested order" in figures(wave["lead"])["matrix"][0].get_title()
    assert "Untested order" in figures(wave["dominant"].drop_vars("p"))["dominant"][0].get_title()


def test_each_group_has_its_own_verdict():
    series = cd.simulate.cohort(12, 1, channels=6, chained=6, samples=120)["series"]
    order = cd.CyclicOrder(by="group")(spectra(series)).assign(p=("group", [0.03, 0.4]))
    first, second = (plot.constellation(order, group=own, ax=Figure().subplots()) for own in order["group"].values)
    assert (first.get_title(), len(first.texts)) == ("group = control\nA consistent order (p = 0.03)", 6)
    assert (second.get_title(), len(second.texts)) == ("group = patient\nNo consistent order (p = 0.4)", 0)


def test_the_leader_graph_marks_only_pairs_that_differ_significantly():
    signs = np.triu(np.ones((3, 3)), 1)
    graph = xr.Dataset(
        {
            "consistency": (("group", *PAIR), [signs - signs.T] * 2),
            "layer": (("group", "channel"), [[0, 1, 2]] * 2),
            "flipped": (PAIR, np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], bool)),
            "p": (PAIR, [[np.nan, 0.01, 0.02], [0.01, np.nan, 0.5], [0.02, 0.5, np.nan]]),
        },
        {"group": ["x", "y"], **{dim: list("abc") for dim in ("channel", *PAIR)}},
        {"kind": "leader_graph"},
    )

    def drawn(result):
        ax, caption = figures(result)["graph-1"]
        arrows = [text for text in ax.texts if text.arrow_patch]
        return {(own.xyann[0], own.xy[0]): to_hex(own.arrow_patch.get_edgecolor()).upper() for own in arrows}, caption

    colours, caption = drawn(graph)
    assert colours == {(0, 1): PALETTE[1], (0, 2): PALETTE[2], (1, 2): PALETTE[0]}
    assert "descriptive" in caption
    assert "Only the marked pairs differ significantly" in caption
    colours, caption = drawn(graph.drop_vars("p"))
    assert set(colours.values()) == {PALETTE[0]}
    assert caption.endswith("No difference between the groups was tested.")


def test_events_are_called_significant_only_after_a_test():
    def heading(result):
        return plot.bursts(result, ax=Figure().subplots()).get_title()

    chain = cd.simulate.chain(3, 300, cycles=40, noise=0.3)
    tested = cd.AreaDynamics(surrogates=99)(chain)
    assert heading(cd.AreaDynamics()(chain)) == heading(tested.assign(p=np.nan)) == "Untested events"
    assert heading(tested) == "Significant events in this scan (p = 0.01)"
    assert heading(tested.assign(p=0.3)) == "No significant events in this scan (p = 0.3)"


def test_a_sweep_of_components_shows_each_fits_own_variance(rng, tmp_path):
    activity = rng.gamma(0.5, size=(3, 150, 3)) @ rng.gamma(0.5, size=(3, 8))
    series = xr.DataArray(activity, {"subject": list("abc")}, ("subject", "time", "channel"))
    step = cd.Embedding(method="nmf", sweep={"components": [1, 4, 2]})
    result = published(tmp_path, series, {"nmf": step})["nmf"]
    ax, caption = figures(result, swept=["components"])["variance"]
    totals = [np.median([step.vary(components=k)(scan)["explained"].sum() for scan in activity]) for k in (1, 2, 4)]
    assert_allclose(ax.lines[0].get_data(), [[1, 2, 4], totals], atol=1e-6)
    assert totals[0] < totals[1] < totals[2]
    assert "first setting" not in caption
    one_fit = plot.explained_variance(result.sel(components=2), ax=Figure().subplots())
    assert one_fit.lines[0].get_xdata().tolist() == [1, 2]
