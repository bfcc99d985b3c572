"""Steps as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from cyclicdask.api.direct import Call
from cyclicdask.api.inputs import as_series
from cyclicdask.errors import UsageError, suggestion
from cyclicdask.model.output import Output
from cyclicdask.model.result import Result
from cyclicdask.model.step import ScanStep, SegmentStep
from cyclicdask.readers.mne_objects import is_epochs, is_mne_object
from cyclicdask.steps.cleaning.features import FeatureMap


def _is_one_scan(scan: Any) -> bool:
    return not is_epochs(scan) if is_mne_object(scan) else np.ndim(scan) == 2


class Features(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that turns each scan into a row of features.

    It takes a list of `(time, channel)` arrays, DataFrames or MNE `Raw` objects, or MNE's `Epochs`, which give a row
    for each epoch. What a step learns from a cohort, such as the tangent space's mean, is learnt in `fit` alone.
    A dead channel gives NaN, so put an imputer after this if scans may have one.

    Parameters
    ----------
    step
        A per-scan step, or a list of them that run in turn.
    rate
        Samples a second, if the scans have no clock of their own.
    variable
        The output to use. Default: the last step's first.
    vectorize
        Flatten each result. A symmetric or antisymmetric matrix then gives its upper triangle.
    seed
        The seed of steps that draw random numbers.
    """

    def __init__(
        self,
        step: ScanStep | Sequence[ScanStep],
        *,
        rate: float | None = None,
        variable: str | None = None,
        vectorize: bool = True,
        seed: int = 0,
    ) -> None:
        self.step = step
        self.rate = rate
        self.variable = variable
        self.vectorize = vectorize
        self.seed = seed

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

    def _compute(self, scans: Any, learnt: dict[int, dict[str, Result]]) -> xr.DataArray:
        data: Any = scans if isinstance(scans, xr.DataArray | xr.Dataset) or is_mne_object(scans) else list(scans)
        if is_epochs(data):
            data = as_series(data, self.rate).rename(segment="scan")
        elif is_mne_object(data) or (isinstance(data, list) and not (data and all(map(_is_one_scan, data)))):
            raise UsageError("Features takes a list of (time, channel) arrays. Put a single scan in a list.")
        for i, step in enumerate(self._steps()):
            data = Call(step, data, None if i else self.rate, self.seed, {}).run(learnt.setdefault(i, {}))
        return data[self._output()[0]]

    def _rows(self, values: xr.DataArray) -> np.ndarray:
        if not self.vectorize:
            return values.values
        return values.values.reshape(len(values), -1).take(
            FeatureMap.of(self._output()[1], values.shape[1:]).entries, axis=1
        )

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Learn from the scans `X`, and return their features, with a row for each scan. `y` is ignored."""
        self.learnt_: dict[int, dict[str, Result]] = {}
        values = self._compute(X, self.learnt_)
        self.labels_ = {str(dim): values[dim].values for dim in values.dims[1:]}
        return self._rows(values)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the scans `X`, and return this transformer. `y` is ignored."""
        self.fit_transform(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the features of the scans `X`, with a row for each scan and the columns that `fit` found."""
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
        """Return a name for each column, such as `matrix[Fz, Cz]`. `input_features` is ignored."""
        check_is_fitted(self)
        name, output = self._output()
        labels = list(self.labels_.values())
        shape = tuple(map(len, labels))
        places = zip(*np.unravel_index(FeatureMap.of(output, shape).entries, shape), strict=True) if shape else [()]
        return np.array(
            [f"{name}[{', '.join(str(own[i]) for own, i in zip(labels, at, strict=True))}]" for at in places], object
        )
