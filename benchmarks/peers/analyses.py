"""Peers of the cohort steps. Each takes all scans' inputs, the table of scans, and a number of jobs."""

import numpy as np

from peers.cleaning import by_subject, usable
from peers.measures import fitted_hmm


def nilearn_tangent(scans, table, jobs):
    from nilearn.connectome import ConnectivityMeasure
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):  # NumPy's and SciPy's threads would fight, and make it many times slower
        return {"matrix": ConnectivityMeasure(kind="tangent").fit_transform([x[~np.isnan(x[:, 0])] for x in scans])}


def numpy_cyclic_order(vectors, table, jobs):
    v, rng = np.nan_to_num(vectors[:, 0]), np.random.default_rng(0)

    def template(rows):
        return np.linalg.eigh(rows.T @ rows.conj())[1][:, -1]

    def places(rows):
        return (np.angle(rows * np.exp(-1j * np.angle(rows @ whole.conj()))[:, None]) % (2 * np.pi)).argsort().argsort()

    whole, people = template(v), v.reshape(-1, 2, v.shape[1])
    again = np.array([template(np.concatenate(rng.choice(people, len(people)))) for _ in range(200)])
    counts = np.array([np.bincount(column, minlength=len(whole)) for column in places(v).T])
    return {"counts": counts, "template": whole, "interval": np.quantile(places(again), [0.025, 0.975], axis=0)}


def scipy_dominant(vectors, table, jobs):
    """Free ellipses, which need no search."""
    from scipy import stats

    outside, rng = [], np.random.default_rng(0)
    for v in np.nan_to_num(vectors[:, 0]):
        terms = np.column_stack([v.real**2, 2 * v.real * v.imag, v.imag**2])
        outside.append(terms @ np.linalg.lstsq(terms, np.ones(len(v)))[0] > 1)
    people = np.reshape(outside, (-1, 2, vectors.shape[-1])).mean(axis=1)

    def adjusted(rows):
        return stats.false_discovery_control(stats.binom.sf(np.rint(rows.sum(axis=0)) - 1, len(rows), rows.mean()))

    lists = np.array([adjusted(rng.choice(people, len(people) // 2, False)) <= 0.05 for _ in range(12)])
    return {"share": people.mean(axis=0), "q": adjusted(people), "stability": (lists[:, None] != lists).sum(axis=2)}


def sklearn_fingerprint(matrices, table, jobs):
    from sklearn.neighbors import KNeighborsClassifier

    x = np.nan_to_num(matrices[:, *np.triu_indices(matrices.shape[1], 1)], copy=False)
    people, rng = np.arange(len(x) // 2), np.random.default_rng(0)
    guess = [KNeighborsClassifier(1, metric="cosine").fit(x[i::2], people).predict(x[1 - i :: 2]) for i in (0, 1)]
    null = np.array([np.sum(guess == rng.permutation(people)) for _ in range(999)])
    between, within = (x[::2] + x[1::2]).var(axis=0, ddof=1), np.mean((x[::2] - x[1::2]) ** 2, axis=0)
    return {"p": (1 + np.sum(null >= np.sum(guess == people))) / 1000, "icc": (between - within) / (between + within)}


def nilearn_permutations(matrices, table, jobs):
    from nilearn.mass_univariate import permuted_ols

    x, y = by_subject(matrices, table)
    return permuted_ols(y[:, None].astype(float), x, n_perm=5000, n_jobs=jobs)


def _cross_validated(matrices, table, jobs, *stages):
    from sklearn.model_selection import StratifiedShuffleSplit, cross_validate
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    splits, scoring = StratifiedShuffleSplit(100, test_size=0.3), ["balanced_accuracy", "accuracy", "recall", "roc_auc"]
    pipeline = make_pipeline(StandardScaler(), *stages)
    return cross_validate(pipeline, *by_subject(matrices, table), cv=splits, scoring=scoring, n_jobs=jobs)


def sklearn_pca_svm(matrices, table, jobs):
    from sklearn.decomposition import PCA
    from sklearn.svm import SVC

    return _cross_validated(matrices, table, jobs, PCA(20), SVC(kernel="linear"))


def sklearn_wilks_lda(matrices, table, jobs):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.feature_selection import SelectKBest

    return _cross_validated(matrices, table, jobs, SelectKBest(k=20), LinearDiscriminantAnalysis())


def sklearn_wilks(matrices, table, jobs):
    from sklearn.feature_selection import f_classif

    (x, y), rng = by_subject(matrices, table), np.random.default_rng(0)
    halves = (rng.choice(len(x), len(x) // 2, False) for _ in range(1000))
    best = [np.argpartition(-f_classif(x[rows], y[rows])[0], 20)[:20] for rows in halves]
    return {"f": f_classif(x, y)[0], "selected_share": np.bincount(np.ravel(best), minlength=x.shape[1]) / 1000}


def networkx_layers(matrices, table, jobs):
    import networkx as nx

    (x, y), size = by_subject(matrices, table), matrices.shape[1]
    consistency, layers = np.zeros((2, size, size)), np.zeros((2, size))
    for group, (own, layer) in enumerate(zip(consistency, layers, strict=True)):
        own[np.triu_indices(size, 1)] = np.sign(x[y == group]).mean(axis=0)
        own -= own.T
        graph = nx.condensation(nx.DiGraph(np.argwhere(own > 0).tolist()))
        for depth, nodes in enumerate(nx.topological_generations(graph)):
            layer[[channel for node in nodes for channel in graph.nodes[node]["members"]]] = depth
    return {"consistency": consistency, "layer": layers}


def sklearn_loadings(matrices, table, jobs):
    from sklearn.decomposition import PCA

    x, y = by_subject(matrices, table)
    return {"loading": np.array([PCA(3).fit(x[y == group]).components_ for group in (0, 1)])}


def pandas_demographics(_, table, jobs):
    import pandas as pd
    from scipy import stats

    people = pd.DataFrame(table).groupby("subject").first()
    sexes, ages = pd.crosstab(people["group"], people["sex"]), people.groupby("group")["age"]
    p = [stats.fisher_exact(sexes).pvalue, stats.ttest_ind(*(own for _, own in ages), equal_var=False).pvalue]
    return {"age": ages.agg(["mean", "std", "count"]).to_numpy(), "sex": sexes.to_numpy(), "p": np.array(p)}


def scipy_robustness(pairs, table, jobs):
    from scipy.spatial.distance import cosine

    upper = np.triu_indices(pairs.shape[-1], 1)
    distance = np.array([cosine(*np.nan_to_num(pair[:, *upper], copy=False)) for pair in pairs])
    return {"distance": distance, "median": np.median(distance.reshape(-1, 2).mean(axis=1))}


def sklearn_cohort_eigenmap(matrices, table, jobs):
    from sklearn.manifold import SpectralEmbedding

    x = np.nan_to_num(matrices[:, *np.triu_indices(matrices.shape[1], 1)], copy=False)
    return {"coordinates": SpectralEmbedding(3, n_neighbors=16, random_state=0).fit_transform(x)}


def _separability(pool):
    """Held-out points take the mean place of their neighbours, as scikit-learn's eigenmap cannot place them."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import SpectralEmbedding
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    x = np.array([own[np.linspace(0, len(own) - 1, 1000 // len(pool)).astype(int)] for own in pool])
    y, scores = np.repeat(np.arange(len(pool)) % 2, x.shape[1]), []
    x, fold = np.concatenate(x), np.repeat(np.arange(len(pool)) // 2, x.shape[1])
    for test in (fold == i for i in range(len(pool) // 2)):
        curved, pca = SpectralEmbedding(3, n_neighbors=16, random_state=0).fit_transform(x[~test]), PCA(3)
        placed = KNeighborsRegressor(15).fit(x[~test], curved).predict(x[test])
        for known, new in [(curved, placed), (pca.fit_transform(x[~test]), pca.transform(x[test]))]:
            scaler = StandardScaler().fit(known)
            for model in (SVC(kernel="linear"), SVC(kernel="poly", degree=2, coef0=1)):
                scores.append(model.fit(scaler.transform(known), y[~test]).score(scaler.transform(new), y[test]))
    return np.reshape(scores, (-1, 2, 2)).mean(axis=0)


def sklearn_separability(scans, table, jobs):
    from joblib import Parallel, delayed

    kept = [np.nan_to_num(x[~np.isnan(x).all(axis=1)]) for x in scans]
    pools = [[x for x, own in zip(kept, table["subject"], strict=True) if own == one] for one in {*table["subject"]}]
    return {"accuracy": np.array(Parallel(jobs)(map(delayed(_separability), pools)))}


def _scores(known, others):
    models = [fitted_hmm(own) for own in known.T]
    return [sum(model.score(own[:, None]) for model, own in zip(models, x.T, strict=False)) / len(x) for x in others]


def hmmlearn_fingerprint(scans, table, jobs):
    from joblib import Parallel, delayed

    symbols = [usable(x)[0].astype(int) for x in scans]
    scores = Parallel(jobs)(delayed(_scores)(x, symbols[1 - i % 2 :: 2]) for i, x in enumerate(symbols))
    return {"guess": np.array([np.argmax(scores[i::2], axis=0) for i in (0, 1)])}
