import numpy as np
import pytest

import cyclicdask as cd
from tests.samples import spectra


def chains(count=12, **settings):
    return np.array(
        [cd.simulate.chain(samples=600, shuffle=False, seed=seed, **settings)["series"].values for seed in range(count)]
    )


def test_a_clear_chain_gives_a_diagonal_count_matrix():
    result = cd.CyclicOrder()(spectra(chains()))
    assert (result["counts"] == 12 * np.eye(9)).all()
    assert result["order"].values.tolist() == list(map(str, range(9)))
    assert (np.arange(9) == result["position_interval"].T).all()
    assert (result["agreement"] > 0.99).all()


def test_counts_equal_a_plain_loop_and_ignore_each_scans_rotation(rng):
    modes = spectra(chains(30, noise=2))
    vectors = modes["vector"].values[:, 0]
    template = np.linalg.eigh(sum(np.outer(v, v.conj()) for v in vectors))[1][:, -1]
    angles = np.sort(np.angle(template))
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    cut = (angles + gaps / 2)[gaps.argmax()]
    expected = {"template": np.zeros((9, 9)), "centre_of_mass": np.zeros((9, 9))}
    for v in vectors:
        expected["template"][np.argsort((np.angle(v * np.vdot(v, template)) - cut) % (2 * np.pi)), range(9)] += 1
        expected["centre_of_mass"][np.argsort(np.angle(v / v.mean()) % (2 * np.pi)), range(9)] += 1
    modes["vector"] = modes["vector"] * np.exp(1j * rng.uniform(0, 7, (30, 1, 1)))
    for alignment, counts in expected.items():
        result = cd.CyclicOrder(alignment=alignment)(modes)
        assert (result["counts"] == counts).all()
        np.testing.assert_allclose(result["mean_position"], counts @ np.arange(9) / 30)
        np.testing.assert_allclose(result["agreement"], np.abs(vectors @ template.conj()))
    assert result["order"].values.astype(int).tolist() == np.argsort(counts @ np.arange(9), kind="stable").tolist()


@pytest.mark.parametrize(("settings", "gsr"), [({"span": 1}, False), ({"span": 1}, True), ({"shared": 3}, True)])
def test_circles_and_regressed_chains_come_back_up_to_rotation(settings, gsr):
    order = cd.CyclicOrder()(spectra(chains(noise=0.5, **settings), gsr=gsr))["order"].values.astype(int)
    assert (np.diff(order) % 9 == 1).all()


def test_groups_get_their_own_orders():
    x = chains()
    x[6:] = x[6:, :, ::-1]
    result = cd.CyclicOrder(by="group")(spectra(x).assign_coords(group=("scan", ["a"] * 6 + ["b"] * 6)))
    assert result["order"].sel(group="a").values.tolist() == result["order"].sel(group="b").values.tolist()[::-1]
    assert result["scans"].values.tolist() == [6, 6]


def test_a_dead_channel_shifts_no_other():
    x = chains()
    x[:5, :, 2], x[:, :, 8] = 0, np.nan
    result = cd.CyclicOrder()(spectra(x))
    assert (result["counts"] == np.diag([12, 12, 7, 12, 12, 12, 12, 12, 0])[:, :8]).all()
    assert np.isnan(result["mean_position"][8])


def test_channels_from_a_dominant_step_or_all_if_it_has_too_few(rng):
    truth = cd.simulate.cohort()
    modes = spectra(truth)
    assert (cd.CyclicOrder()(modes, channels=cd.DominantChannels()(modes))["order"] == truth["order"].values).all()
    result = cd.CyclicOrder()(modes, channels=cd.DominantChannels(top=2)(modes))
    assert result.sizes["position"] == 40
    assert "fewer than 3" in result["note"].item()


def test_intervals_cover_the_true_position():
    covered = []
    for seed in range(20):
        x = [
            cd.simulate.chain(samples=200, cycles=10, noise=1.2, shuffle=False, seed=100 * seed + i)["series"].values
            for i in range(20)
        ]
        low, high = cd.CyclicOrder()(spectra(x))["position_interval"].values.T
        covered.append((low <= np.arange(9)) & (np.arange(9) <= high))
    assert np.mean(covered) > 0.93
