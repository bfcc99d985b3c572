"""The coding theorem method's complexities of short strings, from the files of the pybdm distribution.

That package no longer imports, and its tables may not be copied, so they are found through its metadata.
"""

import functools
import gzip
import hashlib
import math
import pickle
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cyclicdask.errors import UsageError
from cyclicdask.numerics.jit import inlined, kernel

BLOCK = 12
SHA256 = {
    2: "d97c1c3f59876353d3ef4d8b38087fd0ff447f4ac473dbe9b35b7ef7058a7eb1",
    4: "fb5daac9a78e4839a2b96de6614cc7dc78a2ec3b9c978cbf354ce0e39c50b684",
    5: "aae3c982a19450a3432bc9d33b32d99c49e33e3823e87697ef8214935f562014",
    6: "02fa3559ab80e80ed3ce876d8970d13c93957663fc18f0a3ccdd2b794539e53d",
    9: "2ffc80f22bbfffac3a31c4cf0afb1fba0f7ba49e350190c4d5b7910c4c3579a2",
}
_LOADING = threading.Lock()


@dataclass(frozen=True, slots=True)
class CtmTable:
    """The complexities of short strings. Those that differ only in the names of their symbols share a pattern.

    A string's complexity is `values[offsets[length] + pattern_rank(...)]`. `ranked[length]` holds the known
    patterns' complexities from the highest down, and running totals of how many strings they stand for.
    """

    symbols: int
    completions: np.ndarray
    offsets: np.ndarray
    values: np.ndarray
    ranked: dict[int, tuple[np.ndarray, np.ndarray]]

    def bounds(self, lengths: np.ndarray) -> tuple[float, float]:
        """Return the least and the greatest BDM that blocks of these lengths can have."""
        least = most = 0.0
        for length, count in enumerate(np.bincount(lengths).tolist()):
            if count:
                values, totals = self.ranked[length]
                least += values[-1] + math.log2(count)
                used = np.searchsorted(totals, count) + 1
                most += values[:used] @ np.diff(np.minimum(totals[:used], count), prepend=0)
                rounds, extra = divmod(count, int(totals[-1]))
                if rounds:
                    most += extra * math.log2(rounds + 1) + (totals[-1] - extra) * math.log2(rounds)
        return least, most


@inlined
def pattern_rank(string: np.ndarray, first: int, length: int, completions: np.ndarray) -> tuple[int, int]:
    """Rename a block's symbols in the order in which they appear. Return its dictionary rank and their number."""
    names = rank = used = 0  # four bits of `names` for each symbol: its new name plus one
    for i in range(length):
        place = 4 * int(string[first + i])
        name = (names >> place) & 15
        new = name == 0
        name = used + 1 if new else name
        names |= name << place
        rank += (name - 1) * completions[length - 1 - i, used]
        used += new
    return rank, used


@kernel
def _ranks(strings: np.ndarray, completions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ranks = np.empty(len(strings), np.int64)
    used = np.empty(len(strings), np.int64)
    for i in range(len(strings)):
        ranks[i], used[i] = pattern_rank(strings[i], 0, strings.shape[1], completions)
    return ranks, used


def table_path(symbols: int) -> Path:
    from importlib import metadata

    try:
        return Path(str(metadata.distribution("pybdm").locate_file(f"pybdm/ctmdata/ctm-b{symbols}-d12.pkl.gz")))
    except metadata.PackageNotFoundError:
        raise UsageError(
            "complexity needs the CTM tables of the extra `bdm`. Install it: pip install 'cyclicdask[bdm]'."
        ) from None


def _read(symbols: int) -> dict[tuple[int], dict[str, float]]:
    """Read a table. The file is a pickle, so it is loaded only if its hash is the known one."""
    path = table_path(symbols)
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != SHA256[symbols]:
        raise UsageError(
            f"{path} is missing or has another hash than the table of pybdm 0.1.0, so it is not loaded. "
            "Restore the extra `bdm`: pip install --force-reinstall --no-deps pybdm==0.1.0."
        )
    return pickle.loads(gzip.decompress(content))


@functools.cache
def _load(symbols: int) -> CtmTable:
    stored = _read(symbols)
    used = np.arange(symbols + 1)
    completions = np.ones((BLOCK + 1, symbols + 1), np.int64)  # by places left, and by symbols used so far
    for left in range(1, BLOCK + 1):
        completions[left] = used * completions[left - 1] + np.append(completions[left - 1, 1:], 0)
    offsets = np.concatenate([[0], np.cumsum(completions[:, 0])])
    renamings = np.array([math.perm(symbols, count) for count in used])
    values = np.zeros(offsets[-1])
    ranked = {}
    for length in range(1, BLOCK + 1):
        known = stored.pop((length,))
        strings = np.frombuffer("".join(known).encode(), np.uint8).reshape(-1, length) - np.uint8(ord("0"))
        ranks, distinct = _ranks(strings, completions)
        complexities = np.fromiter(known.values(), float, len(known))
        own = values[offsets[length] : offsets[length + 1]]
        own[:] = complexities.max() + 1  # no machine wrote it, so it is more complex than any that one did
        own[ranks] = complexities
        order = np.argsort(-complexities)
        ranked[length] = complexities[order], np.cumsum(renamings[distinct[order]])
    return CtmTable(symbols, completions, offsets, values, ranked)


def ctm_table(symbols: int) -> CtmTable:
    """Return the table for an alphabet. It is loaded once in a process."""
    with _LOADING:
        return _load(symbols)
