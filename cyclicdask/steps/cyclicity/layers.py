"""The layers of a directed graph of leaders and followers."""

import numpy as np


def earliest_layers(leads: np.ndarray) -> np.ndarray:
    """Put each node one layer after the last node that leads it. `leads[a, b]` says whether a leads b.

    Nodes on a cycle share a layer, and a node without any edge gets NaN.
    """
    from scipy.sparse.csgraph import connected_components

    count, component = connected_components(leads, connection="strong")
    leaders, followers = component[np.argwhere(leads).T]
    between = np.zeros((count, count), bool)
    between[leaders, followers] = leaders != followers
    layers = np.zeros(count)
    waiting = between.any(axis=0)
    while waiting.any():
        layers += waiting
        waiting = between[waiting].any(axis=0)
    return np.where((leads | leads.T).any(axis=0), layers[component], np.nan)
