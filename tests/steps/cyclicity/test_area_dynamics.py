import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cyclicdask as cd
from cyclicdask.numerics.missing import stretches
from cyclicdask.steps.cyclicity.events.steady_events import greatest_steadiness, span_grid, steady_events
from tests.reference import cyclicity as reference
from tests.samples import walk, with_gaps
from validation import series


def check(result, x, events_of):
    kept = ~np.isnan(x).any(axis=1)
    steps, bursts = np.append(kept[1:] & kept[:-1], False), np.zeros(len(x))
    for a, b in zip(*np.triu_indices(x.shape[1], 1), strict=True):
        covered = np.zeros((2, len(x)), bool)
        for side, pair in enumerate([(a, b), (b, a)]):
            events = events_of(*pair)
            for start, end in events:
                covered[side, start:end] = True
            assert result["events"][pair] == len(events)
            assert result["directed_fraction"][pair] == pytest.approx((covered[side] & steps).sum() / steps.sum())
        bursts += covered.any(axis=0)
    np.testing.assert_array_equal(result["bursts"], np.where(kept, bursts, np.nan)[result["time"]])
    table = result.sel(pair="2 → 0").dropna("event")
    leading = table.isel(event=table["event_direction"] > 0)
    assert sorted(zip(leading["event_start"].values, leading["event_end"].values, strict=True)) == events_of(2, 0)
    area = reference.curve(reference.closed(x), 2, 0)
    np.testing.assert_allclose(
        table["event_area"], area[table["event_end"].astype(int)] - area[table["event_start"].astype(int)]
    )
    assert table["curve"][-1] == pytest.approx(cd.LeadMatrix()(x)["matrix"].values[2, 0])


@given(
    st.integers(0, 999),
    st.sampled_from([(3, 30), (1, 1), (2, 3), (4, 70)]),
    st.sampled_from([0.1, 0.5, 0.9]),
    st.booleans(),
)
def test_slope_events_equal_the_reference(seed, spans, threshold, gaps):
    rng = np.random.default_rng(seed)
    x = walk(rng, 130, 3)
    x = with_gaps(x, rng) if gaps else x
    result = cd.AreaDynamics(spans=spans, threshold=threshold, pairs=[(2, 0)])(x)
    check(result, x, lambda a, b: reference.slope_events(x, a, b, spans, threshold))


def test_slope_events_equal_the_reference_for_more_channels_than_lanes():
    rng = np.random.default_rng(0)
    x = with_gaps(walk(rng, 60, 11), rng)
    result = cd.AreaDynamics(spans=(2, 9), pairs=[(2, 0)])(x)
    check(result, x, lambda a, b: reference.slope_events(x, a, b, (2, 9)))


@given(st.integers(0, 999), st.sampled_from([0.02, 0.2, 0.5]), st.booleans())
def test_persistence_events_equal_gudhi(seed, threshold, gaps):
    rng = np.random.default_rng(seed)
    x = walk(rng, 130, 3)
    x = with_gaps(x, rng) if gaps else x
    result = cd.AreaDynamics(method="persistence", threshold=threshold, pairs=[(2, 0)])(x)
    check(result, x, lambda a, b: reference.persistence_events(x, a, b, threshold))


def burst(rng):
    x = 0.05 * rng.normal(size=(400, 2))
    turn = np.arange(60) * 2 * np.pi / 15
    x[200:260] += np.column_stack([np.cos(turn), np.sin(turn)])
    return x


@pytest.mark.parametrize("method", ["slope", "persistence"])
def test_a_planted_burst_is_located_in_seconds(method, rng):
    result = cd.AreaDynamics(method=method, pairs=[(0, 1)])(burst(rng), rate=2)
    strongest = result.isel(pair=0, event=int(result["event_area"].argmax("event")[0]))
    assert strongest["event_start"] == pytest.approx(100, abs=8)
    assert strongest["event_end"] == pytest.approx(130, abs=8)
    assert strongest["event_direction"] == 1


def test_surrogates_hold_their_level_and_find_a_burst(rng):
    def any_event(x, seed):
        return cd.AreaDynamics(surrogates=39)(x, seed=seed)["events"].sum().item() > 0

    def shared_signal():
        white = rng.normal(size=(204, 3))
        smooth = sum(white[lag : lag + 200] for lag in range(4))
        return smooth[:, :2] + smooth[:, 2:]

    assert 0.02 < np.mean([any_event(shared_signal(), seed) for seed in range(3000)]) < 0.08
    assert any_event(burst(rng), 0)


def test_proportional_channels_have_no_events(rng):
    x = walk(rng, 200, 1) * [1, 3.3]
    for method in ("slope", "persistence"):
        assert cd.AreaDynamics(method=method)(x)["events"].sum() == 0
    tested = cd.AreaDynamics(surrogates=19)(rng.normal(size=(200, 1)) * [1, 3.3])
    assert (tested["p"], tested["events"].sum()) == (1, 0)


@given(st.integers(0, 999), st.sampled_from([(3, 30), (2, 3), (4, 70)]), st.sampled_from([0.3, 0.6, 0.9]))
def test_steady_events_equal_a_loop_over_the_intervals(seed, spans, share):
    rng = np.random.default_rng(seed)
    x = with_gaps(walk(rng, 130, 2), rng)
    areas = x[:-1, 0] * x[1:, 1] - x[:-1, 1] * x[1:, 0]
    grid = span_grid(*spans)
    intervals = {(start, start + span): areas[start : start + span] for span in grid for start in range(130 - span)}
    signed = {ends: own.sum() * abs(own.sum()) / (own @ own) for ends, own in intervals.items()}
    greatest = np.nanmax(np.abs(list(signed.values())))
    expected = []
    for sign in 1, -1:
        covered = np.zeros(130, bool)
        for (start, end), steadiness in signed.items():
            covered[start:end] |= sign * steadiness > share * greatest
        expected += [[start, end, sign] for start, end in stretches(covered)]
    paths, runs = np.nan_to_num(x).T.copy(), stretches(~np.isnan(x[:, 0]))
    assert greatest_steadiness(paths, runs, grid) == pytest.approx(greatest, rel=1e-4)
    events = steady_events(paths, np.array([[0, 1]]), np.ones(130, bool), share * greatest, runs, grid)[2]
    assert sorted(events.tolist()) == sorted(expected)


def test_the_default_spans_grow_by_half():
    assert span_grid(3, 30).tolist() == [30, 20, 14, 9, 6, 4, 3]
    assert span_grid(5, 5).tolist() == [5]


@pytest.mark.parametrize("kind", ["white", "shared_envelope", "spikes", "band_passed_censored"])
def test_surrogates_hold_their_level_over_all_pairs_and_events_go_with_p(kind, rng):
    results = [cd.AreaDynamics(surrogates=19)(series.lag_free(rng, kind, 200, 6), seed=seed) for seed in range(600)]
    significant = [result["p"].item() <= 0.05 for result in results]
    assert np.mean(significant) < 0.075
    assert significant == [result["events"].values.any() for result in results]


def test_surrogates_locate_a_burst_and_its_pair_among_channels_that_swell(rng):
    x = series.shared_envelope(rng, 400, 6)
    x[:, :2] += 5 * x.std() * burst(rng)
    result = cd.AreaDynamics(surrogates=99, pairs=[(0, 1), (1, 0)])(x)
    assert result["p"] == 0.01
    assert np.argwhere(result["events"].values).tolist() == [[0, 1]]
    np.testing.assert_array_equal(result["event_direction"], [[1], [-1]])
    np.testing.assert_array_equal(np.sign(result["event_area"]), [[1], [-1]])
    np.testing.assert_allclose([result["event_start"][0, 0], result["event_end"][0, 0]], [200, 260], atol=20)


def test_there_is_no_p_without_surrogates_or_in_a_scan_of_few_cycles():
    slow = cd.simulate.chain(cycles=2, noise=0.001)
    assert "p" not in cd.AreaDynamics()(slow)
    untested = cd.AreaDynamics(surrogates=19)(slow)
    assert untested["p"].isnull()
    assert untested["events"].sum() == 0
