"""Keeping freed memory for the next scan."""

import functools

import numpy as np


@functools.cache
def reuse_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones, and stops faulting in new pages for each scan."""
    np.empty(31 * 2**20, np.uint8)
