"""Permutation tests against nilearn, and classification against scikit-learn, on all cores."""

import shutil
import warnings

import numpy as np
import xarray as xr
from harness import CYCLICDASK, call, process, row
from nilearn.mass_univariate import permuted_ols
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import StratifiedShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import cyclicdask as cd


def series(subjects, channels):
    labels = {"subject": ("scan", np.arange(subjects)), "group": ("scan", np.arange(subjects) % 2)}
    return xr.DataArray(
        np.random.default_rng(4).normal(size=(subjects, 40, channels)), labels, ("scan", "time", "channel")
    )


def compare(store, subjects, channels):
    cd.ingest(store, scans := series(subjects, channels))
    leads, seeds = cd.LeadMatrix()(scans), iter(range(10**6))
    x, y, shape = (
        leads["matrix"].values[:, *np.triu_indices(channels, 1)],
        scans["group"].values,
        f"{subjects} × {channels * (channels - 1) // 2:,}",
    )

    def both(case, step, peer, run_peer):
        theirs = min(call(lambda jobs=jobs: run_peer(jobs), seconds=0.1) for jobs in (1, -1))
        row(f"{case}, {shape}, direct", call(lambda: step(leads, seed=next(seeds))), peer, theirs)
        steps = {"lead": cd.LeadMatrix(), "step": step.vary(input="lead")}
        row(
            f"{case}, {shape}, `cd.run`",
            call(lambda: cd.run(store, cd.Job(seed=next(seeds), steps=steps))),
            peer,
            theirs,
        )

    for variance in ("pooled", "welch"):
        step = cd.GroupDifference(group="group", variance=variance)
        both(
            f"5,000 permutations, {variance}",
            step,
            "`permuted_ols`",
            lambda jobs: permuted_ols(y[:, None], x, n_perm=5000, n_jobs=jobs),
        )
    scoring = ["balanced_accuracy", "accuracy", "recall", "roc_auc"]
    splits = StratifiedShuffleSplit(100, test_size=0.3, random_state=0)
    for reduce, model, pipeline in [
        ("pca", "linear_svm", make_pipeline(StandardScaler(), PCA(20), SVC(kernel="linear"))),
        ("wilks", "lda", make_pipeline(StandardScaler(), SelectKBest(k=20), LinearDiscriminantAnalysis())),
    ]:
        step = cd.Classify(target="group", model=model, reduce=reduce)
        both(
            f"100 splits, {reduce} and {model}",
            step,
            "`cross_validate`",
            lambda jobs, pipeline=pipeline: cross_validate(pipeline, x, y, cv=splits, scoring=scoring, n_jobs=jobs),
        )


def largest(store, job):
    cd.ingest(store, series(2000, 400))
    job.write_text(
        '[steps.lead]\nkind = "lead_matrix"\n[steps.test]\nkind = "group_difference"\ninput = "lead"\ngroup = "group"'
    )
    seconds, peak = process([*CYCLICDASK, "run", store, job], repeats=1)
    print(
        f"| Lead matrices and 5,000 permutations, welch, 2,000 × 79,800, command line ({peak:.2f} GB) | "
        f"{seconds:.3g} s | | | |"
    )
    shutil.rmtree(store)


def run(folder):
    warnings.simplefilter("ignore")
    compare(folder / "usual", 200, 68)
    compare(folder / "small", 47, 33)
    largest(folder / "largest", folder / "job.toml")
