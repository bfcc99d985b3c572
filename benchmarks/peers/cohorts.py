"""The peers of the steps that look at a whole cohort. Each takes the cohort's file and its rate."""

import numpy as np

from peers import closed, columns


def _leads_and_groups(path):
    """Return each subject's mean lead matrix, as its upper triangle, and each subject's group."""
    scans = np.load(path, mmap_mode="r")
    upper = np.triu_indices(scans.shape[2], 1)
    leads = []
    for x in map(closed, scans):
        products = x[:-1].T @ x[1:]
        leads.append((products - products.T)[upper] / 2)
    by_subject = np.reshape(leads, (len(scans) // 2, 2, -1)).mean(axis=1)
    return by_subject, np.array(columns(len(scans))["group"][::2]) == "b"


def tangent(path, rate):
    from nilearn.connectome import ConnectivityMeasure
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):  # NumPy's and SciPy's threads would compete, and make it many times slower
        return ConnectivityMeasure(kind="tangent").fit_transform(list(np.load(path)))


def group_difference(path, rate):
    from nilearn.mass_univariate import permuted_ols

    leads, groups = _leads_and_groups(path)
    return permuted_ols(groups[:, None].astype(float), leads, n_perm=5000, n_jobs=-1)


def classify(path, rate):
    from sklearn.decomposition import PCA
    from sklearn.model_selection import StratifiedShuffleSplit, cross_validate
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    model = make_pipeline(StandardScaler(), PCA(20), SVC(kernel="linear"))
    splits = StratifiedShuffleSplit(100, test_size=0.3, random_state=0)
    scoring = ["balanced_accuracy", "accuracy", "recall", "roc_auc"]
    return cross_validate(model, *_leads_and_groups(path), cv=splits, scoring=scoring, n_jobs=-1)
