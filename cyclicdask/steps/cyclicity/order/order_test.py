"""Whether subjects share a cyclic order.

Reversing time conjugates a scan's eigenvector v and keeps all else. Without a shared order, each subject's matrix
`Im(v v*)` is therefore as likely as its negative. The statistic is the squared norm of the sum of those matrices, each
at unit norm, and its null distribution comes from flipping their signs.
"""

from collections.abc import Iterator

import numpy as np

FEWEST_SUBJECTS = 6
ALL_FLIPS_UP_TO = 13
"""Subjects for whom every pattern of signs is tried."""
MOST_SCANS_IN_GRAM = 3000
PAIRS_AT_ONCE = 4096
SUBJECTS_AT_ONCE = 512
TIES = 1 - 1e-5


def order_p(vectors: np.ndarray, subjects: np.ndarray, flips: int, rng: np.random.Generator) -> float:
    """Test (scan, channel) eigenvectors, which are NaN where missing. The p-value is NaN for too few subjects."""
    rows = np.flatnonzero(np.count_nonzero(~np.isnan(vectors), axis=1) >= 2)
    rows = rows[np.argsort(subjects[rows], kind="stable")]
    firsts = np.flatnonzero(np.diff(subjects[rows], prepend=-1))
    if len(firsts) < FEWEST_SUBJECTS:
        return np.nan
    vectors = np.nan_to_num(vectors[rows], copy=False)
    signs = _signs(len(firsts), flips, rng)
    # The two give the same numbers. The first costs the square of the scans, and the second that of the channels.
    few_scans = len(rows) <= min(vectors.shape[1] ** 2 // 4, MOST_SCANS_IN_GRAM)
    norms = (norms_from_gram if few_scans else norms_from_sums)(vectors, firsts, signs)
    return float(np.mean(norms >= TIES * norms[0]))


def _signs(subjects: int, flips: int, rng: np.random.Generator) -> np.ndarray:
    """Make (pattern, subject) signs, with the observed pattern first. A pattern's negative is not needed."""
    if subjects <= ALL_FLIPS_UP_TO:
        bits = (np.arange(2 ** (subjects - 1))[:, None] >> np.arange(subjects) & 1).astype(np.int8)
    else:
        bits = rng.integers(2, size=(1 + flips, subjects), dtype=np.int8)
        bits[0] = 0
    return 1 - 2 * bits


def _to_unit_norm(squared_norms: np.ndarray) -> np.ndarray:
    """Return the factor that gives each subject's matrix unit norm. It is zero where the scans cancel."""
    return np.where(squared_norms > 1e-12, squared_norms, np.inf) ** -0.5


def norms_from_gram(vectors: np.ndarray, firsts: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Compute the squared norm of each signed sum. Rows are sorted by subject, and each subject begins at `firsts`."""
    products = np.abs(vectors @ vectors.conj().T) ** 2
    products -= np.abs(vectors @ vectors.T) ** 2
    gram = np.add.reduceat(np.add.reduceat(products, firsts, axis=0), firsts, axis=1)
    weights = signs * _to_unit_norm(gram.diagonal())
    return np.einsum("ps,ps->p", weights @ gram, weights)


def norms_from_sums(vectors: np.ndarray, firsts: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Compute the same as `norms_from_gram`, in a time that is linear in the number of subjects."""
    pairs = np.array(np.triu_indices(vectors.shape[1], 1))
    blocks = np.split(pairs, range(PAIRS_AT_ONCE, pairs.shape[1], PAIRS_AT_ONCE), axis=1)
    squared_norms = np.zeros(len(firsts))
    for block in blocks:
        for subjects, entries in _matrix_entries(vectors, firsts, block):
            squared_norms[subjects] += np.einsum("ks,ks->s", entries, entries)
    factors = _to_unit_norm(squared_norms).astype(np.float32)
    norms = np.zeros(len(signs))
    for block in blocks:
        sums = np.zeros((block.shape[1], len(signs)), np.float32)
        for subjects, entries in _matrix_entries(vectors, firsts, block):
            sums += entries @ (signs[:, subjects] * factors[subjects]).T
        norms += np.einsum("kp,kp->p", sums, sums, dtype=float)
    return norms


def _matrix_entries(vectors: np.ndarray, firsts: np.ndarray, pairs: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the (pair, subject) entries of `Im(v v*)`, summed over scans, for a few subjects at a time."""
    a, b = pairs
    edges = np.append(firsts, len(vectors))
    for first in range(0, len(firsts), SUBJECTS_AT_ONCE):
        subjects = slice(first, first + SUBJECTS_AT_ONCE)
        starts = firsts[subjects]
        scans = vectors[starts[0] : edges[first + len(starts)]].T
        real = np.ascontiguousarray(scans.real, np.float32)
        imaginary = np.ascontiguousarray(scans.imag, np.float32)
        entries = imaginary[a] * real[b] - real[a] * imaginary[b]
        if len(starts) < entries.shape[1]:
            entries = np.add.reduceat(entries, starts - starts[0], axis=1)
        yield subjects, entries
