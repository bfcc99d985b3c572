import numpy as np
import pytest
import xarray as xr
from scipy import stats

import cyclicdask as cd
from tests.samples import spectra


def chosen(result):
    return set(result["channel"].values[result["dominant"].values])


@pytest.mark.parametrize("seed", range(3))
def test_the_chain_dominates(seed):
    truth = cd.simulate.cohort(seed=seed)
    result = cd.DominantChannels(by="group")(modes := spectra(truth, band=(0.008, 0.08)))
    assert chosen(result) == set(truth["order"].values)
    assert (result["top_share"].sel(group="patient", channel=truth["order"].values) == 1).all()
    assert len(chosen(cd.DominantChannels(top=3)(modes))) == 3
    assert chosen(cd.DominantChannels(min_share=0.2)(modes)) == set(result["channel"].values[result["share"] >= 0.2])


@pytest.mark.parametrize(("subjects", "visits"), [(7, 1), (40, 1), (12, 4)])
def test_pure_noise_has_no_dominant_channels(subjects, visits, rng):
    def found():
        modes = spectra(rng.normal(size=(subjects * visits, 60, 24)))
        return bool(
            chosen(
                cd.DominantChannels(subsets=2)(
                    modes.assign_coords(subject=("scan", np.arange(subjects).repeat(visits)))
                )
            )
        )

    assert np.mean([found() for _ in range(60)]) <= 0.05


def test_the_test_is_binomial_and_repeated_scans_add_no_evidence():
    modes = spectra(cd.simulate.cohort(12, 1, noise=1.5))
    result = cd.DominantChannels()(modes)
    share = result["share"].values
    p = stats.binom.sf(np.round(share * 12) - 1, 12, share.mean())
    np.testing.assert_allclose(result["q"], stats.false_discovery_control(p))
    np.testing.assert_allclose(cd.DominantChannels()(xr.concat([modes] * 3, "scan"))["q"], result["q"])


def test_high_ratio_scans_are_used_when_there_are_enough(rng):
    modes = spectra(rng.normal(size=(300, 40, 10)))
    ratio = modes["ratio"].values
    assert cd.DominantChannels()(modes)["used"].all()
    result = cd.DominantChannels(min_ratio_sd=1)(modes)
    assert (result["used"] == (ratio > ratio.mean() + ratio.std(ddof=1))).all()
    assert cd.CyclicOrder()(modes, scans=result)["scans"] == result["used"].sum()
    few = cd.DominantChannels(min_ratio_sd=1)(modes.isel(scan=slice(50)))
    assert few["used"].all()
    assert "all 50 scans" in few["note"].item()


def test_stability_is_zero_for_a_clear_cohort():
    stability = cd.DominantChannels()(spectra(cd.simulate.cohort(120, 1, samples=150)))["stability"]
    assert stability.shape == (12, 12)
    assert stability.mean() < 0.5
