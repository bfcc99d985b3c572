"""The parameters and outputs that the steps which embed points have in common."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from cyclicdask.model.output import Output
from cyclicdask.model.step import Step
from cyclicdask.model.validation import Off, Positive
from cyclicdask.steps.embeddings.methods.embedded import Embedded, Method, Metric, Settings
from cyclicdask.steps.embeddings.methods.embeddings import LINEAR, ON_GRAPHS

MOST_DENSE_LANDMARKS = 10_000
RECORD = {
    "eigenvalue": Output(("component",), "Of the walk, the Laplacian, the covariance or the Gram matrix"),
    "trustworthiness": Output((), "How far the 5 nearest neighbours in the embedding are so in the data; 1 is best"),
    "explained": Output(("component",), "Share of the variance accounted for, by pca, ica and nmf"),
    "gain": Output(("component",), "Size of a spectral coordinate beside a constant eigenvector; 0 if it is that one"),
    "sigma": Output((), "The kernel's width, in the data's units squared"),
    "neighbors": Output((), "Neighbours of each point"),
    "cosine": Output((), "1 if the points were scaled to unit length first"),
    "parts": Output((), "Connected parts of the kernel's graph"),
    "fitted_points": Output((), "Points in the fit; the others are repeats, or were placed among landmarks"),
    "converged": Output((), "1 if ica or nmf converged, and 0 if it stopped at its limit"),
}
"""A method leaves NaN in those that it has not."""


class Embedder(Step):
    method: Method = Field("laplacian_eigenmap", description="How to embed.")
    components: int = Field(3, ge=1, le=1000, description="Coordinates of each point.")
    metric: Metric = Field(
        "auto",
        description="`cosine` scales each point to unit length first, so that a pattern is one point at any strength. "
        "`auto` does so for a kernel method on an envelope, unless `sigma` or `neighbors` is given.",
    )
    sigma: Annotated[Positive | None, Off] = Field(
        None, description="The width in `exp(-d²/sigma)`, in the data's units squared. Default: from the data."
    )
    neighbors: Annotated[Annotated[int, Field(ge=1)] | None, Off] = Field(
        None, description="Neighbours of a point, not counting itself; at most all. Default: from the data."
    )
    time: float = Field(1, ge=0, allow_inf_nan=False, description="Steps of the walk, in a diffusion map.")
    alpha: float = Field(0, ge=0, le=1, description="How far a diffusion map discounts density; 1 is wholly.")
    perplexity: Positive = Field(30, description="For t-SNE; at most a third of the points.")
    landmarks: Annotated[Annotated[int, Field(ge=4)] | None, Off] = Field(
        None,
        description="Fit a nonlinear method on so many points, and place the rest among them. Default: all for "
        "diffusion maps, eigenmaps and spectral embedding, and 2,000 for the others.",
    )

    @model_validator(mode="after")
    def _feasible(self) -> Self:
        if self.method not in (*LINEAR, *ON_GRAPHS) and (self.landmarks or 0) > MOST_DENSE_LANDMARKS:
            cost = "too long" if self.method == "tsne" else f"about {32e-9 * (self.landmarks or 0) ** 2:.2g} GB"
            raise ValueError(
                f"{self.method} on {self.landmarks:,} landmarks needs {cost}. "
                f"Use at most {MOST_DENSE_LANDMARKS:,}, or diffusion_map or laplacian_eigenmap."
            )
        if self.method == "modified_lle" and self.neighbors and self.neighbors < self.components:
            raise ValueError("modified_lle needs at least as many neighbors as components. Raise neighbors.")
        return self

    def settings(self) -> Settings:
        return Settings(*(getattr(self, name) for name in Settings._fields))

    def swept(self, **changes: Any) -> dict[str, Any]:
        """Settings for a variant that does not record what its sweep's labels have `stated`.

        The sweep's dimension can then take the parameter's own name.
        """
        stated = tuple(name for name, values in self.sweep.items() if name in RECORD and all(values))
        return {name: getattr(self, name) for name in self.model_fields_set} | changes | {"stated": stated}

    def spread(self, fit: Embedded, rows: np.ndarray) -> dict[str, Any]:
        """The coordinates at the `rows` of a mask, and the record, with NaN for whatever is lacking."""
        coordinates = np.full((*rows.shape, self.components), np.nan)
        coordinates[rows, : fit.coordinates.shape[1]] = fit.coordinates
        values: dict[str, Any] = {"coordinates": coordinates}
        for name, output in RECORD.items():
            if output.dims:
                own = fit.diagnostics.get(name, ())
                values[name] = np.append(own, np.full(self.components - len(own), np.nan))
            else:
                values[name] = float(fit.diagnostics.get(name, np.nan))
        return values


def for_each_scan(outputs: Mapping[str, Output]) -> dict[str, Output]:
    return {name: replace(output, dims=("scan", *output.dims)) for name, output in outputs.items()}
