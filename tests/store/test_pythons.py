"""Stores pass between two Pythons, which get different releases of zarr, xarray and NumPy."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.samples import WAVES

JOB = f"""{WAVES}
[steps.difference]
kind = "group_difference"
input = "lead"
group = "group"
permutations = 19

[steps.windows]
kind = "windows"
input = "clean"
length = 100

[steps.correlation]
kind = "correlation"
input = "windows"
sweep = {{ partial = [false, true] }}
"""
# Saves every variable and coordinate, as the package opens them and as plain xarray does.
SAVE = """
import sys
import numpy as np, xarray as xr, cyclicdask as cd

store, path = sys.argv[1:]
nodes = {"cohort": cd.open_cohort(store), **cd.open_results(store, "job").children}
nodes["plain"] = xr.open_zarr(cd.results_path(store, "job"), group="lead")
arrays = {f"{step}.{name}": own.values for step, node in nodes.items() for name, own in node.variables.items()}
texts = {name: np.array(list(map(str, own.flat))) for name, own in arrays.items() if own.dtype.kind in "OT"}
np.savez(path, **arrays | texts)
"""


def output(python, *arguments):
    done = subprocess.run([python, *map(str, arguments)], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def command(python, *arguments):
    return json.loads(output(python, "-m", "cyclicdask", *arguments, "--json"))


def contents(python, store):
    output(python, "-c", SAVE, store, path := store.with_suffix(".npz"))
    with np.load(path) as arrays:
        return dict(arrays)


@pytest.fixture
def pythons():
    """Under CI a missing second Python is a failure, not a skip."""
    if not (other := os.environ.get("CYCLICDASK_OTHER_PYTHON")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run `make test-3.13`, or set CYCLICDASK_OTHER_PYTHON")
    if output(other, "-V") == output(sys.executable, "-V"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{other} is the same version as this Python")
    return sys.executable, other


def test_a_store_of_either_python_is_verified_reused_and_equal_under_the_other(pythons, files, tmp_path):
    (job := tmp_path / "job.toml").write_text(JOB)
    found = []
    for writer, reader in (pythons, pythons[::-1]):
        store = tmp_path / f"store{len(found)}"
        command(writer, "ingest", store, files, "--tr", 2)
        first = command(writer, "run", store, job)
        assert (first["computed"], first["failed"]) == (6, 0)
        found.append(contents(writer, store))
        before = sorted(store.rglob("*"))

        assert command(reader, "verify", store)["damaged"] == []
        command(reader, "ingest", store, files, "--tr", 2)
        again = command(reader, "run", store, job)
        assert (again["computed"], again["reused"], again["url"]) == (0, 6, first["url"])
        assert sorted(store.rglob("*")) == before
        np.testing.assert_equal(contents(reader, store), found[-1])

    assert found[0].keys() == found[1].keys() >= {"cohort.series", "order.order", "plain.matrix", "lead.group"}
    for name, values in found[0].items():
        if values.dtype.kind in "fc":
            np.testing.assert_allclose(found[1][name], values, atol=1e-9, err_msg=name)
        else:
            np.testing.assert_array_equal(found[1][name], values, err_msg=name)
