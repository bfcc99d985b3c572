"""Wilks' lambda of samples of rows, against its definition."""

import numpy as np
import pytest

from cyclicdask.steps.groups.classification.selection import wilks_lambdas


def by_definition(values, labels):
    groups = [values[(labels == label) & ~np.isnan(values)] for label in range(3)]
    known = np.concatenate(groups)
    if min(map(len, groups)) == 0 or len(known) <= len(groups) or np.ptp(known) == 0:
        return np.nan
    return sum(len(group) * group.var() for group in groups) / (len(known) * known.var())


@pytest.mark.parametrize("features", [5, 16, 37])
def test_lambdas_skip_missing_values_and_are_missing_where_nothing_can_be_compared(features):
    rng = np.random.default_rng(0)
    x = rng.normal(5, size=(15, features))
    x[:, :4][rng.random((15, 4)) < 0.3] = np.nan
    x[:, 2] = 3
    x[:, 3] = np.nan
    labels = np.arange(15) % 3
    members = rng.random((30, 15)) < 0.6
    expected = [[by_definition(column, labels[rows]) for column in x[rows].T] for rows in members]
    np.testing.assert_allclose(wilks_lambdas(x, labels, members), expected, atol=1e-10)
