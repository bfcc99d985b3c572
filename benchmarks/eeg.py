"""The EEG steps against pybdm, hmmlearn and a NumPy loop, on one core; and a MEG-sized scan on all."""

import numpy as np
import pybdm
import xarray as xr
from harness import CYCLICDASK, call, process, row
from hmmlearn.hmm import CategoricalHMM
from threadpoolctl import threadpool_limits

import cyclicdask as cd
from cyclicdask.core.bands import BANDS
from cyclicdask.kernels.hidden_markov import Models, score


def complexity(rng):
    x, peer = rng.normal(size=(30_000, 19)), pybdm.BDM(1)
    theirs = call(lambda: [peer.bdm((w > np.median(w)).astype(int)) for w in x.T.reshape(-1, 1000)])
    row("`complexity`, 19 × 30,000", call(lambda: cd.Complexity(window=2)(x, rate=500)), "pybdm", theirs)


def markov(rng):
    x, step = rng.integers(0, 8, (300, 40)), cd.Hmm(iterations=20, tolerance=0, restarts=1)

    def fitted():
        return [CategoricalHMM(3, n_iter=20, tol=-np.inf, implementation="scaling").fit(own[:, None]) for own in x.T]

    peers, theirs = fitted(), call(fitted)
    row("`hmm`, training 40 models", call(lambda: step(x)), "hmmlearn", theirs)
    models = Models(*(step(x)[name].values for name in Models._fields))
    symbols, spans = x.T.astype(np.int16).ravel(), 300 * (np.arange(40)[:, None] + np.arange(2))
    theirs = call(lambda: [peer.score(own[:, None]) for peer in peers for own in x.T])
    row("`hmm`, scoring 40 × 40", call(lambda: score(symbols, spans, models)), "hmmlearn", theirs)


def coupling(rng):
    """The loop has its phases ready. It is timed on one pair and test, and scaled."""
    x, (a, b) = rng.normal(size=(12_000, 19)), np.exp(1j * rng.uniform(0, 7, (2, 12_000)))
    starts = rng.integers(0, 10_800, (55 + 1960, 2))
    one = call(lambda: [abs(np.mean(a[i : i + 1200] * b[j : j + 1200].conj()).imag) for i, j in starts])
    row("`coupling_modes`, 19 × 60 s", call(lambda: cd.CouplingModes()(x, rate=200)), "NumPy loop", one * 171 * 49)


def run(folder):
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        for case in (complexity, markov, coupling):
            case(rng)
    cd.ingest(
        folder / "meg", xr.DataArray(rng.normal(size=(1, 180_000, 90)), dims=("scan", "time", "channel")), rate=600
    )
    (folder / "meg.toml").write_text(f'[steps.modes]\nkind = "coupling_modes"\nbands = {[*map(list, BANDS), [55, 90]]}')
    seconds, peak = process([*CYCLICDASK, "run", folder / "meg", folder / "meg.toml"], repeats=1)
    print(f"| `coupling_modes`, 90 × 5 min at 600 Hz, 8 bands | {seconds:.3g} s, {peak:.2f} GB | | | |", flush=True)
