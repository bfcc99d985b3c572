"""What `preprocess` does with a scan's confounds: censoring rows, and regressing signals out."""

from collections.abc import Sequence

import numpy as np

from cyclicdask.errors import JobError
from cyclicdask.model.confounds import DISPLACEMENT, NON_STEADY_STATE, Confounds, matching, require_confounds
from cyclicdask.model.outline import Outline
from cyclicdask.numerics.blocks import blocks
from cyclicdask.numerics.missing import Usable

GLOBAL_SIGNAL = "global_signal"
FMRIPREP_OUTLIERS = ("motion_outlier*", NON_STEADY_STATE)


def require_flags(outline: Outline, censor: bool | Sequence[str]) -> None:
    """Refuse a `censor` that would find no column in any scan."""
    require_confounds(outline, ["*"] if censor is True else censor or (), "censor")
    names = outline.auxiliary.get("confound", ())
    if censor is True and not any(matching(names, pattern) for pattern in FMRIPREP_OUTLIERS):
        raise JobError(
            "censor",
            f"no scan has one of fMRIPrep's outlier columns ({', '.join(FMRIPREP_OUTLIERS)}), so nothing would "
            "be censored. Name the columns of flags, use max_displacement, or leave `censor` out.",
        )


def censored_rows(confounds: Confounds, censor: bool | Sequence[str], limit: float | None) -> np.ndarray:
    """List the rows that are flagged, that move more than `limit`, or that precede the steady state."""
    flags = confounds.raw(FMRIPREP_OUTLIERS if censor is True else censor or (), required=False)
    flags += confounds.raw(matching(confounds.scan.names("confound"), NON_STEADY_STATE))
    rows = [flag > 0 for flag in flags]
    if limit:
        rows.append(confounds.raw([DISPLACEMENT])[0] > limit)
    return np.flatnonzero(np.any(rows, axis=0))


def _channel_mean(raw: Usable) -> np.ndarray:
    """Average the live channels. Censored rows give zero."""
    mean = np.empty(len(raw.kept))
    for rows in blocks(*raw.all_channels.shape):
        mean[rows] = np.where(raw.kept[rows, None], raw.all_channels[rows].compress(raw.live, axis=1), 0).mean(axis=1)
    return mean


def regressors_of(raw: Usable, confounds: Confounds, names: Sequence[str], gsr: bool) -> tuple[np.ndarray | None, str]:
    """Give the regressors as columns, and say where the global signal comes from."""
    recorded = gsr and bool(matching(confounds.scan.names("confound"), GLOBAL_SIGNAL))
    columns = confounds.filled([*names, GLOBAL_SIGNAL] if recorded else names)
    if gsr and not recorded:
        columns.append(_channel_mean(raw))
    return np.stack(columns, axis=1) if columns else None, "confound" if recorded else "channel mean"


def regress_out(x: np.ndarray, regressors: np.ndarray, kept: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return the residual of `x` on `regressors` and a constant, fitted on the kept rows.

    A regressor whose standard deviation is at its `floor` is rounding error, and is ignored.
    """
    design = regressors - regressors[kept].mean(axis=0)
    size = design[kept].std(axis=0)
    design = design[:, size > floor] / size[size > floor]
    design[~kept] = 0
    basis, strength, _ = np.linalg.svd(design, full_matrices=False)
    basis = basis[:, strength > 1e-10 * strength.max(initial=0)]
    return x - basis @ (basis.T @ x)
