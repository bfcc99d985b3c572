import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import UsageError
from tests.samples import walk


def test_every_form_of_a_series_gives_the_same_matrix(rng):
    x = np.round(100 * walk(rng, 50, 3))
    expected = cd.LeadMatrix()(x)["matrix"].values
    labelled = xr.DataArray(x, {"channel": list("abc")}, ("time", "channel"))
    forms = [
        x.astype(np.int16),
        x.astype(">f4"),
        np.asfortranarray(x),
        x.tolist(),
        np.ma.array(x),
        pd.DataFrame(x).convert_dtypes(),
    ]
    for form in [
        *forms,
        labelled,
        labelled.T,
        labelled.chunk(),
        labelled.rename(channel="region").T,
        xr.DataArray(x),
        labelled.to_dataset(name="bold"),
    ]:
        np.testing.assert_allclose(cd.LeadMatrix()(form)["matrix"], expected)
    assert cd.LeadMatrix()(labelled)["matrix"].sel(channel_a="a", channel_b="c") == expected[0, 2]


def test_results_are_ordinary_datasets_that_share_nothing(rng):
    first, second = (cd.AreaDynamics()(walk(rng), rate=2) for _ in range(2))
    xr.testing._assert_internal_invariants(first, True)
    first["channel_a"].attrs["changed"] = True
    assert not second["channel_a"].attrs


@pytest.mark.parametrize("labels", [[1, 2, 3], [1.0, 2.0, 3.0], [1, "b", 3], [("l", "a"), ("l", "b"), ("r", "a")]])
def test_channels_keep_the_callers_labels(labels, rng):
    found = cd.Spectrum()(cd.LeadMatrix()(pd.DataFrame(walk(rng, 50, 3), columns=pd.Index(labels))))["channel"]
    assert list(map(repr, found.values.tolist())) == list(map(repr, labels))


def test_the_rate_travels_with_the_result(rng):
    clean = cd.Preprocess()(walk(rng), rate=1 / 0.72)
    assert cd.Preprocess(band=(0.01, 0.1))(clean).attrs["rate"] == 1 / 0.72
    assert cd.Preprocess()(clean["series"][::2]).attrs["rate"] == pytest.approx(1 / 1.44)
    with pytest.raises(ValueError, match="TR 2 s"):
        cd.Preprocess()(clean, rate=0.5)


def test_scans_in_a_list_are_aligned_by_name(rng):
    frame = pd.DataFrame(walk(rng, 50, 3), columns=list("abc"))
    matrix = cd.LeadMatrix()([frame, frame[["c", "a"]]])["matrix"]
    assert matrix[1, 0, 2] == pytest.approx(matrix[0, 0, 2].item())
    assert matrix[1, 1].isnull().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cd.LeadMatrix()(np.arange(9.0)), "shape"),
        (lambda: cd.LeadMatrix()(pd.DataFrame({"a": list("xyz"), "b": [1, 2, 3]})), "not all numbers"),
        (lambda: cd.LeadMatrix()(np.eye(4), rte=2), "Did you mean 'rate'"),
        (lambda: cd.LeadMatrix(closur="chord"), "Did you mean 'closure'"),
        (lambda: cd.CyclicOrder()(cd.LeadMatrix()(np.eye(4))), "takes a spectrum"),
        (lambda: cd.AreaDynamics(channels="dominant")(np.eye(9)), "only a job"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(UsageError, match=message):
        call()
