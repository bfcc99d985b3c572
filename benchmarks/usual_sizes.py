"""Single scans and cohorts of the sizes in the papers, the limit of DTW, and the largest analyses."""

import shutil

import numpy as np
import xarray as xr
from cohorts import whole
from harness import CYCLICDASK, call, duration, process, row
from routes import Case, compare_all

import cyclicdask as cd
from cyclicdask.numerics.bands import BANDS
from cyclicdask.numerics.jit import exact_kernel
from cyclicdask.steps.connectivity.lanes import WIDTH, load, minimum, store

HCP, SHORT = (whole, 1, 68, 1200), (whole, 1, 37, 211)
LEAD = cd.LeadMatrix()


def _direct(title, step, peers, *cohorts, earlier=()):
    return Case(title, [step], peers, cohorts, earlier, direct_only=True)


CASES = [
    _direct("`lead_matrix`", LEAD, {"cyclicityanalysis": "cyclicityanalysis_lead"}, SHORT, HCP),
    _direct(
        "`spectrum`",
        cd.Spectrum(),
        {"cyclicityanalysis": "cyclicityanalysis_spectrum"},
        SHORT,
        HCP,
        (whole, 1, 400, 1200),
        earlier=[LEAD],
    ),
    _direct("`area_dynamics`, slope", cd.AreaDynamics(), {"NumPy": "numpy_slope_events"}, HCP),
    _direct("`lagged_correlation`", cd.LaggedCorrelation(max_lag=10), {"`scipy.signal.correlate`": "scipy_lags"}, HCP),
    _direct("`dtw`", cd.Dtw(), {"tslearn": "tslearn_dtw", "dtaidistance": "dtaidistance_dtw"}, HCP),
    _direct("`dtw`, radius 30", cd.Dtw(radius=30), {"dtaidistance": "dtaidistance_banded"}, HCP),
]


@exact_kernel
def _bare_cells(values, rounds):
    """A cell's subtraction, two minima and multiply-add, eight times a round, without memory or long chains."""
    x, a, b, c, d = load(values, 0), load(values, 1), load(values, 2), load(values, 3), load(values, 4)
    e, f, g, h = load(values, 5), load(values, 6), load(values, 7), load(values, 8)
    for _ in range(rounds):
        a, b, c, d, e, f, g, h = (
            (x - a) * (x - a) + minimum(minimum(a, b), c), (x - b) * (x - b) + minimum(minimum(b, c), d),
            (x - c) * (x - c) + minimum(minimum(c, d), e), (x - d) * (x - d) + minimum(minimum(d, e), f),
            (x - e) * (x - e) + minimum(minimum(e, f), g), (x - f) * (x - f) + minimum(minimum(f, g), h),
            (x - g) * (x - g) + minimum(minimum(g, h), a), (x - h) * (x - h) + minimum(minimum(h, a), b),
        )  # fmt: skip
    store(values, 0, a + b + c + d + e + f + g + h)


def _largest(case, folder, shape, job, **labels):
    values = np.random.default_rng(4).normal(size=shape)
    cd.ingest(folder / "store", xr.DataArray(values, labels, ("scan", "time", "channel")), rate=600)
    (folder / "job.toml").write_text(job)
    seconds, peak = process([*CYCLICDASK, "run", folder / "store", folder / "job.toml"], repeats=1)
    row(case, "", command=f"{duration(seconds)}, {peak:.2f} GB")
    shutil.rmtree(folder / "store")


def run(folder, *wanted):
    compare_all(CASES, folder, wanted)
    rounds = 68 * 67 // 2 * 1200**2 // (8 * WIDTH)
    row("`dtw`, 1 × 68 × 1,200: the machine's limit", "", duration(call(lambda: _bare_cells(np.zeros(16), rounds))))
    if wanted:
        return
    test = (
        '[steps.lead]\nkind = "lead_matrix"\n[steps.test]\nkind = "group_difference"\ninput = "lead"\ngroup = "group"'
    )
    people = {"subject": ("scan", np.arange(2000)), "group": ("scan", np.arange(2000) % 2)}
    _largest("Lead matrices and `group_difference`, 2,000 × 400 × 40", folder, (2000, 40, 400), test, **people)
    modes = f'[steps.modes]\nkind = "coupling_modes"\nbands = {[*map(list, BANDS), [55, 90]]}'
    _largest("`coupling_modes`, 1 × 90 × 180,000, in 8 bands", folder, (1, 180_000, 90), modes)
