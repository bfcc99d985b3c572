"""Whether subjects share a cyclic order.

Reversing time conjugates a scan's eigenvector v and keeps all else. Without a shared order, each subject's matrix
`Im(v v*)` is therefore as likely as its negative. The statistic is the squared norm of the sum of those matrices, each
at unit norm, and its null distribution comes from flipping their signs.
"""

import functools
from typing import NamedTuple

import numpy as np

from cyclicdask.model.step import Context
from cyclicdask.steps.cyclicity.order.vectors import Vectors, has_order

FEWEST_SUBJECTS = 6
ALL_FLIPS_UP_TO = 13
"""Subjects for whom every pattern of signs is tried."""
MOST_SCANS_IN_GRAM = 3000
PAIRS_A_PART = 256
TIES = 1 - 1e-5
_SIGNS_OF_BYTE = 1 - 2 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)


class Subjects(NamedTuple):
    """Some subjects' (channel, scan) vectors, scaled so that each subject's matrix has unit norm.

    The scans are sorted by subject, and each subject's begin at `firsts`.
    """

    real: np.ndarray
    imaginary: np.ndarray
    firsts: np.ndarray


def order_p(shares: list[Vectors], flips: int, rng: np.random.Generator, context: Context) -> float:
    """Test the eigenvectors of all the shares. The p-value is NaN for too few subjects."""
    channels = len(shares[0].spectra.channels)
    # The two ways give the same numbers. One costs the square of the scans, and the other that of the channels.
    by_gram = _has_few_scans(sum(len(share.rows) for share in shares), channels)
    blocks = list(context.map(functools.partial(_scaled, np.float64 if by_gram else np.float32), shares))
    blocks = [block for block in blocks if len(block.firsts)]
    subjects = sum(len(block.firsts) for block in blocks)
    if subjects < FEWEST_SUBJECTS:
        return np.nan
    flipped, patterns = _flips(subjects, flips, rng)
    if by_gram:
        norms = _norms_from_gram(blocks, flipped)
    else:
        pairs = channels * (channels - 1) // 2
        norms = context.sum(functools.partial(_norms_from_sums, blocks, flipped), range(0, pairs, PAIRS_A_PART))
    return float(np.mean(norms[:patterns] >= TIES * norms[0]))


def seconds_of_test(scans: int, channels: int, flips: int) -> float:
    """Return the rough processor time of the test."""
    if _has_few_scans(scans, channels):
        return scans**2 * (2e-8 + 4e-10 * channels + 5e-11 * flips)
    return scans * channels**2 * (1e-9 + 1.5e-11 * flips)


def _has_few_scans(scans: int, channels: int) -> bool:
    return scans <= min(channels**2 // 4, MOST_SCANS_IN_GRAM)


def _flips(subjects: int, flips: int, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Make patterns of signs as (subject, pattern) bits, eight to a byte, and count them.

    The observed pattern is the first. A pattern's negative is not needed.
    """
    if subjects <= ALL_FLIPS_UP_TO:
        patterns = 2 ** (subjects - 1)
        return np.packbits(np.arange(patterns) >> np.arange(subjects)[:, None] & 1, axis=1), patterns
    flipped = np.empty((subjects, flips // 8 + 1), np.uint8)
    values_of_bits = 2 ** np.arange(8, dtype=np.uint8)[::-1, None]
    for byte in flipped.T:
        byte[:] = (rng.integers(2, size=(8, subjects), dtype=np.uint8) * values_of_bits).sum(axis=0, dtype=np.uint8)
    flipped[:, 0] &= 0b01111111
    return flipped, 1 + flips


def _signs(flipped: np.ndarray) -> np.ndarray:
    """Unpack bits to (subject, pattern) signs."""
    return _SIGNS_OF_BYTE.take(flipped, axis=0).reshape(len(flipped), -1)


def _products(vectors: np.ndarray) -> np.ndarray:
    """Compute the inner product, over the pairs of channels, of every two rows' matrices `Im(v v*)`."""
    products = np.abs(vectors @ vectors.conj().T) ** 2
    products -= np.abs(vectors @ vectors.T) ** 2
    products /= 4
    return products


def _scaled(precision: type, share: Vectors) -> Subjects:
    """Read a share's scans that have an order, and scale them. A subject whose scans cancel is scaled to zero."""
    vectors = share.read()
    usable = np.flatnonzero(has_order(vectors))
    usable = usable[np.argsort(share.families[usable], kind="stable")]
    vectors = np.nan_to_num(vectors[usable], copy=False)
    _, firsts, scans = np.unique(share.families[usable], return_index=True, return_counts=True)
    squared_norms = np.empty(len(firsts))
    for subject, (first, count) in enumerate(zip(firsts, scans, strict=True)):
        own = vectors[first : first + count]
        if count <= own.shape[1]:
            squared_norms[subject] = _products(own).sum()
        else:
            squared_norms[subject] = np.sum((own.T @ own.conj()).imag ** 2) / 2
    vectors *= np.repeat(np.where(squared_norms > 1e-12, squared_norms, np.inf) ** -0.25, scans)[:, None]
    return Subjects(vectors.real.T.astype(precision, order="C"), vectors.imag.T.astype(precision, order="C"), firsts)


def _norms_from_gram(blocks: list[Subjects], flipped: np.ndarray) -> np.ndarray:
    """Compute the squared norm of each signed sum."""
    vectors = np.vstack([(block.real + 1j * block.imaginary).T for block in blocks])
    starts = np.cumsum([0, *(block.real.shape[1] for block in blocks)])
    firsts = np.concatenate([block.firsts + start for block, start in zip(blocks, starts, strict=False)])
    gram = np.add.reduceat(np.add.reduceat(_products(vectors), firsts, axis=0), firsts, axis=1)
    signs = _signs(flipped)
    return np.einsum("sp,sp->p", gram @ signs, signs)


def _norms_from_sums(blocks: list[Subjects], flipped: np.ndarray, first_pair: int) -> np.ndarray:
    """Compute what some pairs of channels add to those norms, in a time that is linear in the number of subjects."""
    a, b = (ends[first_pair : first_pair + PAIRS_A_PART] for ends in _pairs(len(blocks[0].real)))
    sums = np.zeros((len(a), 8 * flipped.shape[1]), np.float32)
    done = 0
    for real, imaginary, firsts in blocks:
        entries = imaginary[a] * real[b] - real[a] * imaginary[b]
        if len(firsts) < entries.shape[1]:
            entries = np.add.reduceat(entries, firsts, axis=1)
        sums += entries @ _signs(flipped[done : done + len(firsts)])
        done += len(firsts)
    return np.einsum("kp,kp->p", sums, sums, dtype=float)


@functools.lru_cache(maxsize=1)
def _pairs(channels: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(channels, 1)
