"""The parameters and outputs that the steps which embed points have in common."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from cyclicdask.model.output import Output
from cyclicdask.model.step import Step
from cyclicdask.model.validation import Off, Positive
from cyclicdask.steps.embeddings.methods.embedded import Embedded, Method, Metric, Settings
from cyclicdask.steps.embeddings.methods.embeddings import DENSE_POINTS, LINEAR, ON_GRAPHS

MOST_DENSE_LANDMARKS = 10_000
DIAGNOSTICS = {
    "eigenvalue": Output(("component",), "Eigenvalue of the walk, the Laplacian, the covariance or the Gram matrix"),
    "trustworthiness": Output(
        (), "How near in the data a point's 5 nearest neighbours in the embedding are; 1 is best"
    ),
    "explained": Output(("component",), "Share of the variance accounted for, in pca, ica and nmf"),
    "gain": Output(
        ("component",), "A kernel method's factor on each eigenvector of unit mean square; 0 marks the constant one"
    ),
    "sigma": Output((), "The kernel's width, in the data's units squared"),
    "neighbors": Output((), "The number of neighbours that each point was joined to"),
    "cosine": Output((), "1 if the points were scaled to unit length first"),
    "parts": Output((), "The number of connected parts in the kernel's graph"),
    "fitted_points": Output((), "Points in the fit; the others are repeats, or were placed among landmarks"),
    "converged": Output((), "1 if ica or nmf converged, and 0 if it stopped at its limit"),
}
"""The outputs that describe a fit. Those that do not apply to a method are NaN."""


class Embedder(Step):
    """The base of the steps that embed points. It holds the choice of method and the methods' parameters."""

    method: Method = Field(
        "laplacian_eigenmap",
        description="The method. `diffusion_map`, `laplacian_eigenmap` and `spectral` are the kernel methods.",
    )
    components: int = Field(3, ge=1, le=1000, description="The number of coordinates for each point.")
    metric: Metric = Field(
        "auto",
        description="`cosine` scales each point to unit length first, so that a pattern is one point at any strength. "
        "`auto` does so for a kernel method on an envelope, unless `sigma` or `neighbors` is given.",
    )
    sigma: Annotated[Positive | None, Off] = Field(
        None,
        description="The width of the kernel `exp(-d²/sigma)`, in the data's units squared. Default: from the data.",
    )
    neighbors: Annotated[Annotated[int, Field(ge=1)] | None, Off] = Field(
        None,
        description="How many other points each point is joined to, in a kernel method, Isomap or LLE. "
        "Default: from the data.",
    )
    time: float = Field(1, ge=0, allow_inf_nan=False, description="The steps of a diffusion map's random walk.")
    alpha: float = Field(
        0, ge=0, le=1, description="How much a diffusion map corrects for the density of points, from none to all."
    )
    perplexity: Positive = Field(
        30, description="The effective number of neighbours in t-SNE. It is limited to a third of the points."
    )
    landmarks: Annotated[Annotated[int, Field(ge=4)] | None, Off] = Field(
        None,
        description="Fit a nonlinear method on this many points, and place the rest among them. Default: all points "
        "for a kernel method, and 2,000 for the others.",
    )

    _sweep: dict[str, tuple[Any, ...]] = PrivateAttr({})
    _needs: tuple[Settings, ...] = PrivateAttr(())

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
        """Return the parameters in the form that the methods take."""
        return Settings(*(getattr(self, name) for name in Settings._fields))

    def seconds_to_embed(self, points: int) -> float:
        """Return the rough time of one fit on so many `points`."""
        if self.method in LINEAR or self.method in ON_GRAPHS:
            return 0.01 + 5e-5 * points
        per_point = 0.01 if self.method == "tsne" else 2e-3
        return 0.02 + per_point * min(points, self.landmarks or DENSE_POINTS)

    def variants(self) -> list[Self]:
        """Tell each variant what the whole sweep needs, so that they can share one search for neighbours."""
        variants = super().variants()
        if self.sweep:
            settings = [variant.settings() for variant in variants]
            searches = {(s.method, s.metric, bool(s.sigma), s.neighbors, s.landmarks): s for s in settings}
            for variant in variants:
                variant._needs = tuple(searches.values())
                variant._sweep = self.sweep
        return variants

    def declared(self) -> dict[str, Output]:
        """Leave out an output that only repeats a sweep's labels, so that the sweep's dimension can have its name."""
        stated = [name for name, values in self._sweep.items() if all(values)]
        return {name: output for name, output in self.outputs.items() if name not in stated}

    def as_outputs(self, fit: Embedded, rows: np.ndarray) -> dict[str, Any]:
        """Return a fit's coordinates and diagnostics, padded with NaN. The mask `rows` marks the fitted points."""
        coordinates = np.full((*rows.shape, self.components), np.nan)
        coordinates[rows, : fit.coordinates.shape[1]] = fit.coordinates
        values: dict[str, Any] = {"coordinates": coordinates}
        for name, output in DIAGNOSTICS.items():
            if output.dims:
                known = fit.diagnostics.get(name, ())
                values[name] = np.append(known, np.full(self.components - len(known), np.nan))
            else:
                values[name] = float(fit.diagnostics.get(name, np.nan))
        return values
