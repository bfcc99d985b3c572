"""The embeddings against scikit-learn and pydiffmap, on one core each."""

import functools
import shutil
import sys
import time
import warnings

import numpy as np
import xarray as xr
from harness import call, duration, in_call, process, row
from pydiffmap.diffusion_map import DiffusionMap
from sklearn import decomposition, manifold
from sklearn.datasets import make_swiss_roll
from threadpoolctl import threadpool_limits

import cyclicdask as cd
from cyclicdask.steps.embeddings.methods.trustworthiness import EXACT_UP_TO, PROBES

CHANNELS, NEIGHBORS = 32, 15
OTHERS = ("pca", "ica", "nmf", "spectral", "lle", "modified_lle", "isomap", "mds", "tsne")
_EMBED = "import sys, numpy, cyclicdask; cyclicdask.Embedding(method=sys.argv[2])(numpy.load(sys.argv[1]))"


def roll(points):
    """A Swiss roll, turned into every channel, with noise in each."""
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(CHANNELS, 3)))[0]
    return make_swiss_roll(points, random_state=0)[0] @ turn.T + 0.05 * rng.normal(size=(points, CHANNELS))


def cloud(points):
    """No manifold at all: the worst case for the search."""
    return np.random.default_rng(0).normal(size=(points, CHANNELS))


def envelope(points):
    """Simulated EMG at 1 kHz, from its first rise on."""
    emg = cd.simulate.emg(1 + points // 6000, CHANNELS // 2, changes=2)
    return cd.Preprocess(envelope=5, scale="max")(emg)["series"].values[1500 : 1500 + points]


def mixture(points):
    """Three non-negative sources, and noise."""
    rng = np.random.default_rng(0)
    return rng.exponential(size=(points, 3)) @ rng.random((3, CHANNELS)) + 0.1 * rng.random((points, CHANNELS))


def best(function):
    """As `call`, but a function that takes seconds runs once."""
    start = time.perf_counter()
    function()
    seconds = time.perf_counter() - start
    return seconds if seconds > 1 else min(seconds, call(function, seconds=0.2))


def compare(case, x, ours, name, peer):
    ours(x[:300])
    row(case, name, direct=(best(lambda: ours(x)), best(lambda: peer.fit(x))))


def eigenmaps(shape, points):
    ours = cd.Embedding(method="laplacian_eigenmap", neighbors=NEIGHBORS)
    peer = manifold.SpectralEmbedding(3, n_neighbors=NEIGHBORS + 1, random_state=0)
    compare(f"eigenmap, {shape.__name__} of {points:,}", shape(points), ours, "scikit-learn", peer)


def diffusion(shape, points, neighbors=None):
    """With equal neighbours and kernels; or, without `neighbors`, each with its own defaults."""
    x, ours, peer = shape(points), cd.Embedding(method="diffusion_map"), DiffusionMap.from_sklearn(n_evecs=3)
    if neighbors:
        sigma = float(ours.vary(neighbors=neighbors)(x)["sigma"])
        ours = ours.vary(neighbors=neighbors, sigma=sigma, alpha=0.5)
        peer = DiffusionMap.from_sklearn(n_evecs=3, k=neighbors + 1, epsilon=sigma / 4, alpha=0.5)
    setting = f"{neighbors} neighbours" if neighbors else "defaults"
    compare(f"diffusion map, {shape.__name__} of {points:,}, {setting}", x, ours, "pydiffmap", peer)


def sampled_trust(x, y):
    """Trustworthiness from as few points as ours, in NumPy. scikit-learn's takes every point, and far longer."""
    original, embedded = (np.einsum("ij,ij->i", z, z) - 2 * z[:PROBES] @ z.T for z in (x, y))
    nearest = np.take_along_axis(original, embedded.argpartition(5)[:, :6], axis=1)
    ranks = np.array([np.count_nonzero(original < own[:, None], axis=1) for own in nearest.T])
    return 1 - 2 * np.maximum(ranks - 5, 0).sum() / (PROBES * 5 * (2 * len(x) - 16))


def other_methods(points, names):
    """Ours always measure trustworthiness, so the peer does too."""
    local = {"n_neighbors": round(1.5 * np.log(min(points, 2000))), "n_components": 3}
    peers = {
        "pca": decomposition.PCA(3),
        "ica": decomposition.FastICA(3, random_state=0),
        "nmf": decomposition.NMF(3, max_iter=1000, random_state=0),
        "spectral": manifold.SpectralEmbedding(3, n_neighbors=2 * round(np.log(points)) + 1, random_state=0),
        "lle": manifold.LocallyLinearEmbedding(**local, random_state=0),
        "modified_lle": manifold.LocallyLinearEmbedding(**local, method="modified", random_state=0),
        "isomap": manifold.Isomap(**local),
        "mds": manifold.MDS(3, n_init=1, init="classical_mds"),
        "tsne": manifold.TSNE(3, random_state=0),
    }
    x = roll(points)
    trust = best(functools.partial(manifold.trustworthiness if points <= EXACT_UP_TO else sampled_trust, x, x[:, :3]))
    for name in names:
        shape, ours = mixture if name in ("ica", "nmf") else roll, cd.Embedding(method=name)
        x = shape(points)
        ours(x[:50])
        fit = best(functools.partial(peers[name].fit_transform, x))
        peer, embed = f"scikit-learn, with trustworthiness ({duration(fit)} without)", functools.partial(ours, x)
        shared = in_call(r"np\.matmul" if name == "nmf" else r"^sklearn\.", embed)
        row(f"{name}, {shape.__name__} of {points:,}", peer, (best(embed), fit + trust, shared))


def sweep(folder):
    store, x, widths = folder / "embeddings", cloud(10_000), [20.0, 30.0, 45.0, 70.0]

    def fresh():
        shutil.rmtree(store, ignore_errors=True)
        cd.ingest(store, xr.DataArray(x[None], dims=("scan", "time", "channel")))

    def timed(steps):
        return call(lambda: cd.run(store, cd.Job(steps=steps)), before=fresh)

    swept = timed({"swept": cd.Embedding(neighbors=NEIGHBORS, sweep={"sigma": widths})})
    apart = timed({f"step{i}": cd.Embedding(neighbors=NEIGHBORS, sigma=width) for i, width in enumerate(widths)})
    row("sweep of 4 widths, cloud of 10,000", "4 steps", run=(swept, apart))


def kernel_methods():
    for points in (1500, 20_000):
        eigenmaps(roll, points)
        for shape in (roll, cloud):
            diffusion(shape, points, NEIGHBORS)
            diffusion(shape, points, 63)
        diffusion(envelope, points, 63)  # with 15, pydiffmap takes minutes over the chain of 20,000
    eigenmaps(cloud, 1500)  # at 20,000 scikit-learn would factorise a nearly full matrix
    for shape in (roll, cloud, envelope):
        diffusion(shape, 1500)


def memory(folder):
    for shape in (roll, envelope):
        np.save(folder / "points.npy", shape(100_000))
        seconds, peak = process([sys.executable, "-c", _EMBED, folder / "points.npy", "diffusion_map"], repeats=1)
        case = f"diffusion map, {shape.__name__} of 100,000, whole process"
        row(case, "", direct=f"{duration(seconds)}, {peak:.2f} GB")


def run(folder):
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        kernel_methods()
        other_methods(700, OTHERS)
        other_methods(6000, OTHERS[:-2])  # the peer's MDS and t-SNE would take minutes
        sweep(folder)
    memory(folder)
