"""The connected components of graphs on channels, for the network-based statistic."""

import numpy as np

from cyclicdask.numerics.jit import kernel


@kernel
def _root(parent: np.ndarray, node: int) -> int:
    """Find the node that stands for a node's component, and shorten the path to it."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def component_sizes(packed: np.ndarray, ends: np.ndarray, nodes: int) -> np.ndarray:
    """Count the edges in each node's component, for each row of bit-packed edges.

    `ends` holds the two nodes of the edge that each bit stands for.
    """
    sizes = np.zeros((len(packed), nodes), np.int64)
    for row in range(len(packed)):
        parent = np.arange(nodes)
        edges = np.zeros(nodes, np.int64)
        for byte in range(packed.shape[1]):
            for bit in range(8 if packed[row, byte] else 0):
                if packed[row, byte] & (128 >> bit):
                    a = _root(parent, ends[8 * byte + bit, 0])
                    b = _root(parent, ends[8 * byte + bit, 1])
                    edges[a] += 1 + (edges[b] if a != b else 0)
                    parent[b] = a
        for node in range(nodes):
            sizes[row, node] = edges[_root(parent, node)]
    return sizes
