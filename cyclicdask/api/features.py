"""Steps as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from cyclicdask.api.direct import call_expansion
from cyclicdask.errors import UsageError, suggestion
from cyclicdask.model.output import Output
from cyclicdask.model.step import ScanStep, SegmentStep
from cyclicdask.steps.cleaning.features import FeatureMap


class Features(TransformerMixin, BaseEstimator):
    """From a list of (time, channel) arrays or DataFrames to a row of features for each.

    `step` is a per-scan step, or a list of them that run in turn. `variable` is the output to use; by default the
    last step's first. A symmetric or antisymmetric matrix gives its upper triangle, unless `vectorize` is false.
    What a step learns from a cohort, such as the tangent space's mean, is learnt in `fit` alone. A dead channel
    gives NaN, so put an imputer after this if scans may have one.
    """

    def __init__(
        self, step: ScanStep | Sequence[ScanStep], *, rate: float | None = None, variable: str | None = None,
        vectorize: bool = True, seed: int = 0,
    ) -> None:  # fmt: skip
        self.step, self.rate, self.variable, self.vectorize, self.seed = step, rate, variable, vectorize, seed

    def _steps(self) -> list[ScanStep]:
        steps = list(self.step) if isinstance(self.step, Sequence) else [self.step]
        if not steps or not all(isinstance(step, ScanStep) and not isinstance(step, SegmentStep) for step in steps):
            raise UsageError("Features takes steps that give one result for each scan, such as cd.LeadMatrix().")
        return steps

    def _output(self) -> tuple[str, Output]:
        outputs = self._steps()[-1].declared()
        name = self.variable or next(iter(outputs))
        if name not in outputs:
            raise UsageError(f"the step has no output {name!r}. {suggestion(name, outputs)}")
        return name, outputs[name]

    def _compute(self, scans: Any, learnt: dict[str, xr.Dataset]) -> xr.DataArray:
        data: Any = scans if isinstance(scans, xr.DataArray | xr.Dataset) else list(scans)
        if isinstance(data, list) and not (data and all(np.ndim(scan) == 2 for scan in data)):
            raise UsageError("Features takes a list of (time, channel) arrays. Put a single scan in a list.")
        for i, step in enumerate(self._steps()):
            data = call_expansion(step, f"step{i}", data, None if i else self.rate, self.seed, learnt)
        return data[self._output()[0]]

    def _rows(self, values: xr.DataArray) -> np.ndarray:
        if not self.vectorize:
            return values.values
        return values.values.reshape(len(values), -1).take(
            FeatureMap.of(self._output()[1], values.shape[1:]).entries, axis=1
        )

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        self.learnt_: dict[str, xr.Dataset] = {}
        values = self._compute(X, self.learnt_)
        self.labels_ = {str(dim): values[dim].values for dim in values.dims[1:]}
        return self._rows(values)

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        values = self._compute(X, self.learnt_)
        for dim, labels in self.labels_.items():
            own = values[dim].values
            if not np.array_equal(own, labels):
                if own.dtype.kind != "O" or not set(own) & set(labels):
                    raise UsageError(
                        f"{dim} has {len(own)} entries, which are not the {len(labels)} of `fit`. Match them."
                    )
                values = values.reindex({dim: labels})
        return self._rows(values)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        (name, output), labels = self._output(), list(self.labels_.values())
        shape = tuple(map(len, labels))
        places = zip(*np.unravel_index(FeatureMap.of(output, shape).entries, shape), strict=True) if shape else [()]
        return np.array(
            [f"{name}[{', '.join(str(own[i]) for own, i in zip(labels, at, strict=True))}]" for at in places], object
        )
