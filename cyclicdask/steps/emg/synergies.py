"""Cluster an embedding, and test whether the clusters change when the force does (Abraham 2022, section 5.6)."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from cyclicdask.errors import ScanError
from cyclicdask.model.output import Output, Shape
from cyclicdask.model.result import Result
from cyclicdask.model.scan import Scan
from cyclicdask.model.step import Context, ScanStep
from cyclicdask.model.validation import Off, Positive
from cyclicdask.numerics.missing import FEWEST_SAMPLES
from cyclicdask.steps.emg.clustering import cluster
from cyclicdask.steps.emg.force import against_shifts, profile_change
from cyclicdask.steps.emg.force_channels import read_force


class _Coordinates(Shape):
    """Accepts any coordinates over time, and also takes their `gain` if the input has one."""

    def match(self, offered: Mapping[str, tuple[str, ...]], wanted: str | None = None) -> dict[str, str] | None:
        found = super().match(offered, wanted)
        return found | {"gain": "gain"} if found and "gain" in offered else found


class Synergies(ScanStep):
    """Cluster an embedding's time points by k-means, and compare the changes of cluster with those of the force.

    A diffusion map, an eigenmap or a spectral embedding is clustered on its k leading eigenvectors, the constant one
    included, with rows normalised. Any other embedding is clustered as it is.

    It returns each time point's `cluster`, the times at which the cluster changes, and their `correspondence` with
    the force. That is how much the profile of forces and moments changes at those times, compared with every circular
    shift of them: 0 is chance, and 1 means that no shift fits better. It is NaN without a force, a sampling rate or a
    change of cluster.
    """

    kind = "synergies"
    version = 4
    takes = _Coordinates("an embedding (time, component)", {"coordinates": ("time", "component")})
    reads_scan = True
    outputs: ClassVar = {
        "cluster": Output(("time",), "Each time point's cluster, numbered from 0 as they appear"),
        "change_time": Output(
            ("change",), "Time in the scan at which each change of cluster occurs, or its row if there is no rate"
        ),
        "correspondence": Output((), "Match with changes in the force profile: 0 is chance, and 1 the best"),
        "p": Output((), "Share of circular shifts that match as well", p_value=True),
        "clusters": Output((), "The number of clusters"),
        "silhouette": Output((), "The mean silhouette of the clusters, from -1 to 1"),
    }

    k: Annotated[Annotated[int, Field(ge=1)] | None, Off] = Field(
        None, description="The number of clusters. Default: the number with the best silhouette."
    )
    max_k: int = Field(
        6,
        ge=2,
        description="The most clusters to try. An embedding by eigenvectors allows no more than it has eigenvectors.",
    )
    window: Positive = Field(0.1, description="Seconds of force compared before and after each time.")
    delay: float = Field(0.05, ge=0, allow_inf_nan=False, description="Seconds by which EMG precedes force.")

    def seconds(self, samples: int, channels: int) -> float:
        return 0.04 + 3e-5 * samples

    def compute(self, data: Result, context: Context) -> Result:
        finite = np.isfinite(data["coordinates"])
        present = finite.any(axis=0)
        rows = np.flatnonzero(finite[:, present].all(axis=1) & present.any())
        if len(rows) < FEWEST_SAMPLES:
            raise ScanError(f"only {len(rows)} samples have coordinates, and {FEWEST_SAMPLES} are needed. Check them.")
        has_gain = "gain" in data.values and np.isfinite(data["gain"][0])
        gain = data["gain"][present] if has_gain else None
        labels, silhouette = cluster(data["coordinates"][np.ix_(rows, present)], gain, self._choices(gain))
        changes = np.diff(labels, prepend=labels[0]) != 0
        times = (data.start + rows) / (data.rate or 1)
        correspondence, p = self._correspondence(changes, times, context.scan if data.rate else None)
        series = np.full(rows[-1] + 1 - rows[0], np.nan)
        series[rows - rows[0]] = labels
        values = {
            "cluster": series,
            "change_time": times[changes],
            "correspondence": correspondence,
            "p": p,
            "clusters": labels.max() + 1.0,
            "silhouette": silhouette,
        }
        return Result(values, {}, data.rate, data.start + int(rows[0]))

    def _choices(self, gain: np.ndarray | None) -> Sequence[int]:
        """Return the numbers of clusters to try."""
        if self.k:
            return [self.k]
        most = self.max_k
        if gain is not None:
            eigenvectors = len(gain) + (gain[0] > 0)  # the constant one counts, even if it is not a coordinate
            most = min(most, eigenvectors)
        return range(2, max(most, 2) + 1)

    def _correspondence(self, changes: np.ndarray, times: np.ndarray, scan: Scan | None) -> tuple[float, float]:
        """Return the correspondence and its p, over the times at which the force was recorded."""
        force = read_force(scan, scan.names("force")) if scan and changes.any() else None
        if force is None:
            return np.nan, np.nan
        values, rate, recorded = force
        covered = np.interp(times * rate, np.arange(len(recorded)), recorded, right=0) > 0.5
        if not changes[covered].any():
            return np.nan, np.nan
        profile = profile_change(values, rate, times[covered] + self.delay, max(self.window, 1 / rate))
        return against_shifts(changes[covered], profile)
