"""Eigenmaps and diffusion maps against scikit-learn and pydiffmap, on one core each and with equal neighbours."""

import shutil
import sys
import warnings

import numpy as np
import xarray as xr
from harness import call, process, row
from pydiffmap.diffusion_map import DiffusionMap
from sklearn.datasets import make_swiss_roll
from sklearn.manifold import SpectralEmbedding
from threadpoolctl import threadpool_limits

import cyclicdask as cd

CHANNELS, NEIGHBORS = 32, 15
_EMBED = "import sys, numpy, cyclicdask; cyclicdask.Embedding(method=sys.argv[2])(numpy.load(sys.argv[1]))"


def roll(points):
    """A Swiss roll, turned into every channel, with noise in each."""
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(CHANNELS, 3)))[0]
    return make_swiss_roll(points, random_state=0)[0] @ turn.T + 0.05 * rng.normal(size=(points, CHANNELS))


def cloud(points):
    """No manifold at all: the worst case for the search."""
    return np.random.default_rng(0).normal(size=(points, CHANNELS))


def eigenmaps(name, x):
    ours = cd.Embedding(method="laplacian_eigenmap", neighbors=NEIGHBORS)
    peer = SpectralEmbedding(3, n_neighbors=NEIGHBORS + 1, random_state=0)
    row(f"eigenmap, {name} of {len(x):,}", call(lambda: ours(x)), "scikit-learn", call(lambda: peer.fit(x)))


def diffusion(name, x, neighbors):
    sigma = float(cd.Embedding(method="diffusion_map", neighbors=neighbors)(x)["sigma"])
    ours = cd.Embedding(method="diffusion_map", neighbors=neighbors, sigma=sigma, alpha=0.5)
    peer = DiffusionMap.from_sklearn(n_evecs=3, k=neighbors + 1, epsilon=sigma / 4, alpha=0.5)
    case = f"diffusion map, {name} of {len(x):,}, {neighbors} neighbours"
    row(case, call(lambda: ours(x)), "pydiffmap", call(lambda: peer.fit(x)))


def sweep(folder):
    store, x, widths = folder / "embeddings", cloud(10_000), [20.0, 30.0, 45.0, 70.0]

    def fresh():
        shutil.rmtree(store, ignore_errors=True)
        cd.ingest(store, xr.DataArray(x[None], dims=("scan", "time", "channel")))

    def timed(steps):
        return call(lambda: cd.run(store, cd.Job(steps=steps)), before=fresh)

    swept = timed({"swept": cd.Embedding(neighbors=NEIGHBORS, sweep={"sigma": widths})})
    apart = timed({f"step{i}": cd.Embedding(neighbors=NEIGHBORS, sigma=width) for i, width in enumerate(widths)})
    row("sweep of 4 widths, cloud of 10,000", swept, "4 steps", apart)


def run(folder):
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for points in (1500, 20_000):
            eigenmaps("roll", roll(points))
            diffusion("roll", roll(points), NEIGHBORS)
            diffusion("cloud", cloud(points), NEIGHBORS)
        diffusion("roll", roll(1500), 63)
        eigenmaps("cloud", cloud(1500))  # at 20,000 scikit-learn would factorise a nearly full matrix
        sweep(folder)
    np.save(folder / "roll.npy", roll(100_000))
    seconds, peak = process([sys.executable, "-c", _EMBED, folder / "roll.npy", "diffusion_map"], repeats=1)
    print(f"| diffusion map, roll of 100,000, whole process | {seconds:.3g} s, {peak:.2f} GB | | | |", flush=True)
