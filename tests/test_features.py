import pickle

import numpy as np
import pandas as pd
import pytest
from nilearn.connectome import ConnectivityMeasure
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import cyclicdask as cd
from cyclicdask.errors import UsageError
from tests.samples import walk


def test_it_works_in_a_searched_pipeline():
    scans = [cd.simulate.chain(4, 100 + i, shuffle=False, seed=i)["series"].values[:: (-1) ** i] for i in range(20)]
    chain = [cd.Preprocess(band=(0.01, 0.45)), cd.LeadMatrix()]
    pipeline = make_pipeline(cd.Features(cd.Correlation(), rate=1), LogisticRegression(C=100))
    search = GridSearchCV(pipeline, {"features__step": [cd.Correlation(), chain]}, error_score="raise").fit(
        scans, np.arange(20) % 2
    )
    assert (search.best_params_["features__step"], search.best_score_) == (chain, 1)
    assert pickle.loads(pickle.dumps(search)).predict(scans[:2]).tolist() == [0, 1]


def test_the_tangent_mean_comes_from_fit_alone(rng):
    train, test = [walk(rng) for _ in range(6)], [walk(rng) for _ in range(2)]
    features = cd.Features(cd.Tangent(), vectorize=False).fit(train)
    np.testing.assert_allclose(
        features.transform(test), ConnectivityMeasure(kind="tangent").fit(train).transform(test), atol=1e-5
    )
    np.testing.assert_array_equal(features.transform(test[:1]), features.transform(test)[:1])
    with pytest.raises(NotFittedError):
        clone(features).transform(test)


def test_features_are_named_and_aligned(rng):
    frame = pd.DataFrame(walk(rng, 50, 3), columns=list("abc"))
    features = cd.Features(cd.LaggedCorrelation(max_lag=3), rate=1, variable="delay").set_output(transform="pandas")
    table = features.fit_transform([frame])
    assert table.columns.tolist() == ["delay[a, b]", "delay[a, c]", "delay[b, c]"]
    np.testing.assert_allclose(features.transform([frame[["c", "b", "a"]]]), table)
    with pytest.raises(UsageError, match="not the 3 of `fit`"):
        features.transform([walk(rng)])
