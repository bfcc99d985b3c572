"""Components and layers of graphs on channels."""

import numpy as np

from cyclicdask.numerics.jit import kernel


@kernel
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def component_sizes(packed: np.ndarray, ends: np.ndarray, nodes: int) -> np.ndarray:
    """For each row of bit-packed edges: the number of edges in each node's component. `ends` has a row for each bit."""
    sizes = np.zeros((len(packed), nodes), np.int64)
    for row in range(len(packed)):
        parent, edges = np.arange(nodes), np.zeros(nodes, np.int64)
        for byte in range(packed.shape[1]):
            for bit in range(8 if packed[row, byte] else 0):
                if packed[row, byte] & (128 >> bit):
                    a, b = _root(parent, ends[8 * byte + bit, 0]), _root(parent, ends[8 * byte + bit, 1])
                    edges[a] += 1 + (edges[b] if a != b else 0)
                    parent[b] = a
        for node in range(nodes):
            sizes[row, node] = edges[_root(parent, node)]
    return sizes


@kernel
def to_signs(x: np.ndarray) -> np.ndarray:
    """As `np.sign`, in place and without its branches."""
    for row in range(len(x)):
        for i in range(x.shape[1]):
            x[row, i] = 1.0 if x[row, i] > 0 else -1.0 if x[row, i] < 0 else x[row, i]
    return x


@kernel
def _ancestors(leads: np.ndarray) -> np.ndarray:
    """Whether a path runs from each column to each row, and none back (Warshall's closure)."""
    nodes = len(leads)
    reach, through = np.empty((nodes, nodes), np.bool_), np.empty(nodes, np.bool_)
    for a in range(nodes):
        for b in range(nodes):
            reach[b, a] = leads[a, b]
    for middle in range(nodes):
        for a in range(nodes):
            through[a] = reach[middle, a]
        for b in range(nodes):
            for a in range(nodes if reach[b, middle] else 0):
                reach[b, a] |= through[a]
    for b in range(nodes):
        for a in range(b + 1):
            if reach[b, a] and reach[a, b]:
                reach[b, a] = reach[a, b] = False
    return reach


@kernel
def _depths(ancestors: np.ndarray, order: np.ndarray) -> np.ndarray:
    depth = np.zeros(len(order))
    for b in order:
        for a in range(len(order)):
            depth[b] = max(depth[b], depth[a] + 1 if ancestors[b, a] else 0.0)
    return depth


def earliest_layers(leads: np.ndarray) -> np.ndarray:
    """Each node one layer after the last that leads it. Nodes on a cycle share a layer; a lone node has none."""
    ancestors = _ancestors(leads)
    return np.where((leads | leads.T).any(axis=0), _depths(ancestors, ancestors.sum(axis=1).argsort()), np.nan)
