import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cyclicdask as cd
from tests.reference import cyclicity as reference
from tests.samples import walk, with_gaps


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

    assert 0.02 < np.mean([any_event(shared_signal(), seed) for seed in range(400)]) < 0.08
    assert any_event(burst(rng), 0)


def test_proportional_channels_have_no_events(rng):
    x = walk(rng, 200, 1) * [1, 3.3]
    for method in ("slope", "persistence"):
        assert cd.AreaDynamics(method=method)(x)["events"].sum() == 0
