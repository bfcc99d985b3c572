"""Components and layers of graphs on channels."""

import numpy as np

from cyclicdask.kernels.jit import kernel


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


def earliest_layers(leads: np.ndarray) -> np.ndarray:
    """Each node one layer after the last that leads it. Nodes on a cycle share a layer; a lone node has none."""
    from scipy.sparse.csgraph import connected_components

    count, component = connected_components(leads, connection="strong")
    a, b = (component[end] for end in np.nonzero(leads))
    a, b, layer = a[a != b], b[a != b], np.zeros(count)
    while (layer[a] >= layer[b]).any():
        np.maximum.at(layer, b, layer[a] + 1)
    return np.where(leads.any(axis=0) | leads.any(axis=1), layer[component], np.nan)
