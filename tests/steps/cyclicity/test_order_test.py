import itertools

import numpy as np
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.steps.cyclicity.order import order_test
from cyclicdask.steps.cyclicity.order import vectors as shares
from tests.samples import spectra
from validation import cohorts, series


def random_vectors(rng, scans, channels):
    vectors = rng.normal(size=(scans, channels)) + 1j * rng.normal(size=(scans, channels))
    vectors += 0.8 * np.exp(1j * np.arange(channels)) * np.exp(2j * np.pi * rng.random((scans, 1)))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def as_spectra(vectors, subjects, **columns):
    variables = {"vector": (("scan", "mode", "channel"), vectors[:, None]), "ratio": ("scan", np.abs(vectors[:, 0]))}
    return xr.Dataset(variables, {name: ("scan", cells) for name, cells in {"subject": subjects, **columns}.items()})


@pytest.mark.parametrize("channels", [4, 12], ids=["from sums", "from the Gram matrix"])
def test_p_equals_a_plain_enumeration(channels, rng):
    subjects = rng.permutation(np.arange(14) % 8)
    vectors = random_vectors(rng, 14, channels)
    vectors[3, 1] = np.nan
    outer = np.array([np.outer(v, v.conj()).imag for v in np.nan_to_num(vectors)])
    means = np.array([outer[subjects == subject].mean(axis=0) for subject in range(8)])
    means /= np.linalg.norm(means, axis=(1, 2), keepdims=True)
    norms = [np.sum(np.tensordot(signs, means, 1) ** 2) for signs in itertools.product([1, -1], repeat=8)]
    assert cd.CyclicOrder()(as_spectra(vectors, subjects))["p"] == np.mean(np.array(norms) >= norms[0] * (1 - 1e-9))


@pytest.mark.parametrize("most_in_gram", [0, 3000])
@pytest.mark.parametrize(
    "step",
    [
        cd.CyclicOrder(by="group"),
        cd.CyclicOrder(alignment="centre_of_mass", channels=["7", "1", "2", "4"]),
        cd.DominantChannels(by="group", top=5),
        cd.DominantChannels(min_ratio_sd=0.0, min_subjects=5, top=5),
    ],
)
def test_many_shares_give_what_one_gives(step, most_in_gram, rng, monkeypatch):
    vectors = rng.normal(size=(200, 30)) + 1j * rng.normal(size=(200, 30))
    vectors[rng.random(vectors.shape) < 0.1] = np.nan
    vectors[:, 2] = np.nan
    vectors[:3] = np.nan
    subjects = np.maximum(rng.integers(90, size=200), 20)
    modes = as_spectra(vectors, subjects, group=subjects % 2)
    whole = step(modes)
    monkeypatch.setattr(shares, "ONE_SHARE_UP_TO", 0)
    monkeypatch.setattr(shares, "ROWS_A_SHARE", 1)
    monkeypatch.setattr(order_test, "MOST_SCANS_IN_GRAM", most_in_gram)
    assert len(shares.cuts(subjects, 30)) > 4
    xr.testing.assert_allclose(step(modes), whole, rtol=1e-9)


def test_five_subjects_are_untested_and_have_no_dominant_channel():
    modes = spectra(cd.simulate.cohort(5, 3))
    assert np.isnan(cd.CyclicOrder()(modes)["p"])
    dominant = cd.DominantChannels()(modes)
    assert not dominant["dominant"].any()
    assert "untested" in dominant["note"].item()
    assert cd.DominantChannels(top=4)(modes)["dominant"].sum() == 4


def test_the_preset_gives_no_order_without_lags(rng, cli, tmp_path):
    covariance = series.realistic_covariance(rng, 30)
    cd.ingest(tmp_path / "s", cohorts.stacked([series.with_covariance(rng, 150, covariance) for _ in range(40)]))
    printed = cli("run", "s", "cortical-waves").stdout
    assert "0 dominant channels" in printed
    assert "no consistent order (p = " in printed
    assert "→" not in printed
    assert cd.open_results(tmp_path / "s", "cortical-waves")["order"]["order"].size == 30
    cli("report", "s", "cortical-waves", "-o", "report.html")
    assert "no consistent order (p = " in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["abide", "kirby", "hcp"])
def test_the_preset_finds_an_order_in_real_cohorts(name, example, cli):
    example(name)
    printed = cli("run", name, "cortical-waves").stdout
    assert "  a consistent order (p = 0.0" in printed
    assert "leaders, with 95% intervals" in printed
