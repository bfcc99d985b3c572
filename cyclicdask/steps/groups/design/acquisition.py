"""Regressors for motion, duration and censoring, so that the way scans were recorded is not taken for an effect."""

from dataclasses import dataclass

import numpy as np

from cyclicdask.errors import JobError
from cyclicdask.model.table import MOTION, ScanTable
from cyclicdask.numerics.grouped import mean_of_known
from cyclicdask.steps.cleaning.features import Units
from cyclicdask.steps.groups.design.covariates import association, regressors, with_curvature, within_blocks

DURATION = "log kept duration"
CENSORED = "censored share"
CENSORED_IN_AREAS = "censored share of areas"
"""These three are columns that a step adds to its scan table, where its input depends on them."""
NEGLIGIBLE_SPREAD = 0.005
"""Two equal groups with this spread differ by 1% in duration, or by 1% of their samples in censoring."""
INSEPARABLE_SHARE = 0.9
"""Where the label explains this much of the duration, too little is left to learn the duration's effect from."""
NOTICEABLE_SHIFT = 0.5
INTOLERABLE_SHIFT = 2.0
"""Censoring of areas is adjusted for if it may shift t by the first. At the second, failing to adjust is an error."""
REMEDIES = {
    DURATION: 'Cut them to one length with duration = "shortest" in preprocess, or with `duration` in seconds.',
    CENSORED: "Select scans whose censoring overlaps. A common `duration` in preprocess would keep the gaps.",
}


def with_durations(table: ScanTable, kept: np.ndarray, censored: np.ndarray) -> ScanTable:
    """Add columns for each row's kept duration and censored share, for results that depend on them."""
    logarithms = np.log(np.where(kept > 0, kept, np.nan))
    return table.with_columns({DURATION: logarithms.tolist(), CENSORED: censored.tolist()})


@dataclass(frozen=True, slots=True)
class Acquisition:
    """How the units of a comparison were recorded. `label` is (unit, term), and is compared within `blocks`.

    Each public method returns (unit, term) regressors by name. It returns none if there is nothing to adjust for.
    """

    table: ScanTable
    units: Units
    label_name: str
    label: np.ndarray
    blocks: np.ndarray

    def motion(self) -> dict[str, np.ndarray]:
        """Adjust for motion. Units without a figure get the mean of the others, and an offset of their own."""
        if MOTION not in self.table.columns or self.label_name == MOTION:
            return {}
        values, lacking = self._filled(MOTION)
        if np.count_nonzero(~lacking) < 3 or np.abs(within_blocks(values, self.blocks)).max() < 1e-9:
            return {}
        terms = with_curvature(values, self.label, self.blocks)
        return {MOTION: np.hstack([terms, lacking]) if lacking.any() else terms}

    def durations(self) -> dict[str, np.ndarray]:
        """Adjust for the censored share and for the kept duration, where they go with the label."""
        terms = {}
        for name in (CENSORED, DURATION) if DURATION in self.table.columns else ():
            values, _ = self._filled(name)
            found = association(values, self.label, self.blocks)
            if found.times_chance > 1 and found.spread > NEGLIGIBLE_SPREAD:
                self._require_separable(name, found.share)
                terms[name] = with_curvature(values, self.label, self.blocks)
        return terms

    def censoring_of_areas(self) -> dict[str, np.ndarray]:
        """Adjust areas for censoring, if that could shift t noticeably.

        Filtering across gaps shrinks an area a little. That shifts t by up to about the spread times √units.
        """
        if CENSORED_IN_AREAS not in self.table.columns:
            return {}
        values, _ = self._filled(CENSORED_IN_AREAS)
        found = association(values, self.label, self.blocks)
        shift = found.spread * len(self.units) ** 0.5
        if shift > INTOLERABLE_SHIFT:
            self._require_separable(CENSORED, found.share)
        return {CENSORED: values} if shift > NOTICEABLE_SHIFT and found.share <= INSEPARABLE_SHARE else {}

    def _filled(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a column's value for each unit, with the mean where it is missing, and a mask of those units."""
        values = regressors(self.table, self.units, name)
        lacking = np.isnan(values)
        return np.where(lacking, np.nan_to_num(mean_of_known(values)), values), lacking

    def _require_separable(self, name: str, share: float) -> None:
        if share > INSEPARABLE_SHARE:
            text = (
                f"depends on the {name.removeprefix('log ')}, and {self.label_name!r} explains {share:.0%} of that in "
                f"these scans, so the two effects cannot be told apart. {REMEDIES[name]}"
            )
            raise JobError("input", text)
