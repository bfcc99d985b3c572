"""The connectome network and the variational autoencoder, on PyTorch.

Every draw comes from a generator of the caller's, since PyTorch's own is shared between threads.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from cyclicdask.steps.groups.classification.classifiers import Scorer

ROW_FILTERS = 16
COLUMN_FILTERS = 32
DENSE_UNITS = 32
DROPOUT = 0.5
NETWORK_EPOCHS = 60
AUTOENCODER_EPOCHS = 150
HIDDEN_UNITS = 32
LATENT = 2


class _Layers:
    """Linear layers with the given (input, output) sizes, and a random generator of their own."""

    def __init__(self, sizes: list[tuple[int, int]], rng: np.random.Generator) -> None:
        torch.set_num_threads(1)
        self.generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        self.weights = [
            (torch.randn(out, into, generator=self.generator) / into**0.5).requires_grad_() for into, out in sizes
        ]
        self.biases = [torch.zeros(out, requires_grad=True) for _, out in sizes]

    def __call__(self, layer: int, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, self.weights[layer], self.biases[layer])

    def train(self, loss: Callable[[], torch.Tensor], epochs: int) -> None:
        optimiser = torch.optim.AdamW([*self.weights, *self.biases], lr=5e-3, weight_decay=0.1)
        for _ in range(epochs):
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()


def connectome_network(
    matrices: np.ndarray, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> Scorer:
    """Fit a convolution over whole rows, one over the resulting column, and dense layers (Meszlényi et al. 2017)."""
    size = matrices.shape[1]
    sizes = [
        (size, ROW_FILTERS),
        (size * ROW_FILTERS, COLUMN_FILTERS),
        (COLUMN_FILTERS, DENSE_UNITS),
        (DENSE_UNITS, int(labels.max()) + 1),
    ]
    layers = _Layers(sizes, rng)
    x = torch.tensor(matrices, dtype=torch.float32)
    y = torch.tensor(labels)
    share = torch.tensor(weights / weights.sum(), dtype=torch.float32)

    def forward(values: torch.Tensor, training: bool) -> torch.Tensor:
        for layer in range(3):
            values = functional.relu(layers(layer, values)).flatten(1)
            if training:
                values = values * (torch.rand(values.shape, generator=layers.generator) > DROPOUT) / (1 - DROPOUT)
        return layers(3, values)

    layers.train(lambda: functional.cross_entropy(forward(x, True), y, reduction="none") @ share, NETWORK_EPOCHS)
    return lambda new: forward(torch.tensor(new, dtype=torch.float32), False).detach().numpy().astype(float)


def synthesise(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Train a variational autoencoder on the standardised rows, and draw `count` new rows from it."""
    mean = rows.mean(axis=0)
    size = rows.std(axis=0)
    x = torch.tensor((rows - mean) / np.where(size > 0, size, 1), dtype=torch.float32)
    encoder = [(rows.shape[1], HIDDEN_UNITS), (HIDDEN_UNITS, 2 * LATENT)]
    decoder = [(LATENT, HIDDEN_UNITS), (HIDDEN_UNITS, rows.shape[1])]
    layers = _Layers(encoder + decoder, rng)

    def decode(code: torch.Tensor) -> torch.Tensor:
        return layers(3, torch.tanh(layers(2, code)))

    def loss() -> torch.Tensor:
        centre, log_variance = layers(1, torch.tanh(layers(0, x))).chunk(2, dim=1)
        code = centre + torch.exp(log_variance / 2) * torch.randn(centre.shape, generator=layers.generator)
        error = ((decode(code) - x) ** 2).sum()
        divergence = (centre**2 + log_variance.exp() - 1 - log_variance).sum() / 2
        return (error + divergence) / len(x)

    layers.train(loss, AUTOENCODER_EPOCHS)
    return mean + size * decode(torch.randn(count, LATENT, generator=layers.generator)).detach().numpy()
