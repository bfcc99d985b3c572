import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

import cyclicdask as cd
from cyclicdask.steps.eeg.hidden_markov import Models, score


@pytest.mark.parametrize("pseudocount", [0, 0.5])
def test_it_equals_hmmlearn_from_the_same_start_and_restarts_after_a_gap(pseudocount, rng):
    x, lengths = rng.integers(0, 5, (401, 1)), [150, 250]
    start = rng.dirichlet([3] * 3), rng.dirichlet([3] * 3, 3), rng.dirichlet([3] * 5, 3)
    priors = dict.fromkeys(["startprob_prior", "transmat_prior", "emissionprob_prior"], 1 + pseudocount)
    peer, seen = CategoricalHMM(3, n_iter=15, tol=-np.inf, init_params="", **priors), np.delete(x, 150, axis=0)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = start
    guesses = dict(zip(["initial_guess", "transition_guess", "emission_guess"], start, strict=True))
    gappy = np.where(np.arange(401)[:, None] == 150, np.nan, x)
    ours = cd.Hmm(pseudocount=pseudocount, iterations=15, tolerance=0, **guesses)(gappy).isel(channel=0)
    peer.fit(seen, lengths)
    np.testing.assert_allclose(ours["transition"], peer.transmat_)
    np.testing.assert_allclose(ours["emission"], peer.emissionprob_)
    np.testing.assert_array_equal(ours["path"].dropna("time"), peer.predict(seen, lengths))
    assert float(ours["log_likelihood"]) == pytest.approx(peer.score(seen, lengths))
    assert (np.diff(ours["history"]) >= -1e-9).all()
    models = Models(*(ours[name].values[None] for name in Models._fields))
    found = score(np.nan_to_num(gappy[:, 0], nan=-1).astype(np.int16), np.array([[0, 401]]), models)
    assert 400 * found[0, 0] == pytest.approx(peer.score(seen, lengths))


def test_a_million_symbols_do_not_underflow_and_an_unseen_one_is_possible(rng):
    found = cd.Hmm(symbols=5, iterations=3, restarts=1)(rng.integers(0, 4, (10**6, 1)))
    assert found["log_likelihood"].values[0] == pytest.approx(-1e6 * np.log(4), rel=0.02)
    models = Models(*(found[name].values for name in Models._fields))
    assert np.isfinite(score(np.full(1000, 4, np.int16), np.array([[0, 1000]]), models)).all()
