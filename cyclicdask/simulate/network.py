"""The gossip network (Abraham 2022, section 3.1.1)."""

import numpy as np
import xarray as xr
from scipy.sparse.csgraph import shortest_path

LINKS_PER_NODE = 3


def _network(rng: np.random.Generator, nodes: int) -> np.ndarray:
    """Grow a graph from a triangle by preferential attachment. Return its delays, infinite where there is no link."""
    linked = np.zeros((nodes, nodes), bool)
    linked[:3, :3] = ~np.eye(3, dtype=bool)
    for node in range(3, nodes):
        degree = linked[:node].sum(axis=1)
        others = rng.choice(node, LINKS_PER_NODE, replace=False, p=degree / degree.sum())
        linked[node, others] = linked[others, node] = True
    delay = np.triu(rng.uniform(0.1, 0.6, (nodes, nodes)), 1)
    return np.where(linked, delay + delay.T, np.inf)


def gossip(
    nodes: int = 12, samples: int = 2000, *, pulses: int = 20, source: int = 0, noise: float = 0.01, seed: int = 0
) -> xr.Dataset:
    """Simulate irregular pulses that spread through a random network along its shortest paths.

    Parameters
    ----------
    nodes
        The number of nodes, each of which is a channel.
    samples
        The number of time points.
    pulses
        The number of pulses.
    source
        The number of the node at which the pulses start.
    noise
        The standard deviation of each channel's own noise. Pulses are 0.5 to 1 high.
    seed
        The seed of the random numbers.

    Returns
    -------
    xarray.Dataset
        `series` is `(time, channel)`. `distance` is the time that a pulse takes to reach each node, and `order` lists
        the nodes by it. `delay` holds the time along each link, with NaN where there is none.
    """
    rng = np.random.default_rng(seed)
    delay = _network(rng, nodes)
    distance = shortest_path(delay, indices=source)
    centres = np.pi * np.arange(1, pulses + 1) + rng.uniform(-0.5, 0.5, pulses)
    time = np.linspace(0, np.pi * (pulses + 2), samples)
    x = np.exp(-(((time[:, None] - distance)[..., None] - centres) ** 2)) @ rng.uniform(0.5, 1, pulses)
    names = np.array([f"node{i:02d}" for i in range(nodes)], object)
    return xr.Dataset(
        {
            "series": (("time", "channel"), x + noise * rng.normal(size=x.shape)),
            "distance": ("channel", distance),
            "order": ("position", names[np.argsort(distance)]),
            "delay": (("channel_a", "channel_b"), np.where(np.isfinite(delay), delay, np.nan)),
        },
        {"time": ("time", time, {"units": "s"}), "channel": names, "channel_a": names, "channel_b": names},
        {"rate": 1 / time[1]},
    )
