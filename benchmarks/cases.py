"""The jobs that are timed. They use only the command line and the names that `cyclicdask` exports."""

import functools
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import recordings
import xarray as xr
from peers import columns
from timing import time_call, time_python

import cyclicdask as cd

MAIN_JOB = Path(__file__).with_name("main_job.toml").read_text()


@dataclass
class Case:
    """One job, with its peers by the names that the table gives them.

    `measure` takes the case, an empty folder and the number of repeats. It returns our time, and the peers' by name.
    """

    title: str
    measure: Callable
    size: tuple[int, int, int]
    """Scans, channels and samples."""
    peers: dict[str, str]
    job: str = ""
    simulate: Callable = recordings.fmri
    rate: float = 1 / 0.72
    fewest_scans: int = 2
    """The number of scans in a quick run."""


def _ingest_cohort(case, folder):
    scans, channels, samples = case.size
    cohort = recordings.write_array(folder / "scans.npy", case.simulate, scans, samples, channels)
    labels = {name: ("scan", values) for name, values in columns(scans).items()}
    cd.ingest(folder / "ingested", xr.DataArray(cohort, labels, ("scan", "time", "channel")), rate=case.rate)
    (folder / "job.toml").write_text(case.job)


def _time_peers(case, repeats, *arguments):
    """Time each peer's script. A long one has nothing to gain from a second run."""
    return {
        name: time_python("-m", "peers", function, *arguments, repeats=repeats, enough=15)
        for name, function in case.peers.items()
    }


def run_job(case, folder, repeats):
    """Time `cyclicdask run` on a store that holds the scans and no results."""
    _ingest_cohort(case, folder)
    store = folder / "store"

    def fresh_store():
        shutil.rmtree(store, ignore_errors=True)
        shutil.copytree(folder / "ingested", store, copy_function=os.link)

    ours = time_python("-m", "cyclicdask", "run", store, folder / "job.toml", before=fresh_store, repeats=repeats)
    return ours, _time_peers(case, repeats, folder / "scans.npy", case.rate)


def _time_ingest(folder, repeats, *options):
    remove_store = functools.partial(shutil.rmtree, folder / "store", ignore_errors=True)
    arguments = ["ingest", folder / "store", folder / "files", "--tr", 2, *options]
    return time_python("-m", "cyclicdask", *arguments, before=remove_store, repeats=repeats)


def ingest_text(case, folder, repeats):
    scans, channels, samples = case.size
    recordings.write_text(folder / "files", scans, samples, channels)
    return _time_ingest(folder, repeats), _time_peers(case, repeats, folder / "files")


def ingest_images(case, folder, repeats):
    scans, regions, volumes = case.size
    atlas = folder / "atlas.nii.gz"
    recordings.write_images(folder / "files", atlas, scans, volumes, regions)
    return _time_ingest(folder, repeats, "--atlas", atlas), _time_peers(case, repeats, folder / "files", atlas)


def export_tables(case, folder, repeats):
    _ingest_cohort(case, folder)
    store = folder / "ingested"
    cd.run(store, folder / "job.toml")
    remove_output = functools.partial(shutil.rmtree, folder / "out", ignore_errors=True)
    ours = time_python(
        "-m", "cyclicdask", "export", store, "job", "-o", folder / "out", before=remove_output, repeats=repeats
    )
    return ours, _time_peers(case, repeats, cd.results_path(store, "job"), folder / "matrix.tsv")


def call_dtw(case, folder, repeats):
    """Time the direct call on one core, and check that the peers find the same distances."""
    from dtaidistance.dtw import distance_matrix_fast
    from tslearn.metrics import cdist_dtw

    _, channels, samples = case.size
    x = case.simulate(np.random.default_rng(0), samples, channels)
    rows = np.ascontiguousarray(x.T)
    calls = {"tslearn": lambda: cdist_dtw(rows), "dtaidistance": lambda: distance_matrix_fast(rows, parallel=False)}
    ours, result = time_call(lambda: cd.Dtw()(x), repeats)
    theirs = {}
    for name, call in case.peers.items():
        theirs[name], distances = time_call(calls[call], repeats)
        np.testing.assert_allclose(result["matrix"], distances, rtol=1e-4)
    return ours, theirs


def step(kind, *settings):
    """Return a job file's entry for a step, which is named after its kind."""
    return "\n".join([f"[steps.{kind}]", f'kind = "{kind}"', *settings, ""])


def after_lead_matrix(kind, *settings):
    return step("lead_matrix") + step(kind, 'input = "lead_matrix"', *settings)


CASES = [
    Case(
        "Main job",
        run_job,
        (3448, 68, 1200),
        {
            "nilearn and cyclicityanalysis": "main_job.with_nilearn",
            "SciPy and cyclicityanalysis": "main_job.with_scipy",
        },
        MAIN_JOB,
    ),
    Case(
        "Main job, fine atlas",
        run_job,
        (400, 333, 437),
        {"SciPy and cyclicityanalysis": "main_job.with_scipy"},
        MAIN_JOB,
        rate=0.5,
    ),
    Case(
        "`dtw`, direct call on one core",
        call_dtw,
        (1, 68, 1200),
        {"tslearn": "tslearn", "dtaidistance": "dtaidistance"},
    ),
    Case(
        "Ingest of TSV files",
        ingest_text,
        (2000, 68, 1200),
        {"pandas loop, only reading": "files.read_text", "The same on all cores": "files.read_text_in_parallel"},
    ),
    Case("Ingest of compressed NIfTI", ingest_images, (16, 100, 150), {"nilearn, only reading": "files.read_images"}),
    Case(
        "Export of lead matrices as TSV",
        export_tables,
        (1000, 68, 200),
        {"xarray and pandas": "files.write_table"},
        step("lead_matrix"),
    ),
    Case("`area_dynamics`, slope", run_job, (40, 68, 1200), {"NumPy": "scans.slope_events"}, step("area_dynamics")),
    Case(
        "`area_dynamics`, persistence",
        run_job,
        (150, 68, 1200),
        {"gudhi": "scans.persistence_events"},
        step("area_dynamics", 'method = "persistence"'),
    ),
    Case("`cyclicity_test`", run_job, (60, 68, 1200), {"NumPy": "scans.cyclicity_test"}, step("cyclicity_test")),
    Case(
        "`lagged_correlation`",
        run_job,
        (400, 200, 1200),
        {"NumPy": "scans.lagged_correlation"},
        step("lagged_correlation", "max_lag = 10"),
    ),
    Case("`tangent`", run_job, (600, 100, 850), {"nilearn": "cohorts.tangent"}, step("tangent"), fewest_scans=4),
    Case(
        "`group_difference` of lead matrices",
        run_job,
        (600, 200, 200),
        {"nilearn's `permuted_ols`": "cohorts.group_difference"},
        after_lead_matrix("group_difference", 'group = "group"'),
        fewest_scans=80,
    ),
    Case(
        "`classify` on lead matrices",
        run_job,
        (400, 83, 200),
        {"scikit-learn": "cohorts.classify"},
        after_lead_matrix("classify", 'target = "group"'),
        fewest_scans=80,
    ),
    Case(
        "`embedding`, eigenmap",
        run_job,
        (20, 27, 7000),
        {"scikit-learn": "scans.eigenmap"},
        step("embedding", "neighbors = 15"),
        recordings.postures,
    ),
    Case(
        "`embedding`, diffusion map",
        run_job,
        (30, 27, 7000),
        {"pydiffmap": "scans.diffusion_map"},
        step("embedding", 'method = "diffusion_map"', "neighbors = 15"),
        recordings.postures,
    ),
    Case(
        "`complexity`",
        run_job,
        (16, 31, 75_000),
        {"pybdm": "scans.complexity"},
        step("complexity", "window = 2"),
        recordings.eeg,
        rate=250,
    ),
    Case(
        "`coupling_modes`",
        run_job,
        (4, 19, 30_000),
        {"SciPy and NumPy": "scans.coupling_modes"},
        step("coupling_modes"),
        recordings.eeg,
        rate=250,
    ),
    Case(
        "`hmm`",
        run_job,
        (60, 61, 1200),
        {"hmmlearn": "scans.hidden_states"},
        step("hmm", "symbols = 7", "iterations = 20", "tolerance = 0", "restarts = 1"),
        recordings.symbols,
    ),
]
