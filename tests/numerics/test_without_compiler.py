"""Every step runs as plain Python under `NUMBA_DISABLE_JIT=1`, and gives what it gives compiled."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import xarray as xr

import cyclicdask as cd
from tests import test_contract

VARIANTS = [
    cd.LeadMatrix(closure="chord", whiten=True),
    cd.AreaDynamics(),
    cd.AreaDynamics(method="persistence"),
    cd.Complexity(partition="recursive"),
]


def results():
    """DTW is left out, since its vector code exists only in compiled form."""
    series = cd.simulate.cohort(6, 2, channels=4, chained=4, samples=90, noise=1)["series"]
    series[2, [20, 21, 50]] = float("nan")
    found = {None: series, "swept": test_contract.called("swept", series)}
    for kind, step in test_contract.STEPS.items():
        if kind != "dtw":
            found[kind] = step(found[step.input], **test_contract.attached(kind))
    found["sparse"] = cd.Classify(target="group", model="sparse_svm", repeats=1)(found["lead_matrix"])
    return found | {number: step(series[2]) for number, step in enumerate(VARIANTS)}


def test_the_steps_give_the_same_without_the_compiler(tmp_path):
    script = "import pickle, sys; from tests.numerics.test_without_compiler import results\n"
    script += "with open(sys.argv[1], 'wb') as file: pickle.dump(results(), file)"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", script, tmp_path / "plain"]
    subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], check=True)
    plain = pickle.loads((tmp_path / "plain").read_bytes())
    for name, compiled in results().items():
        xr.testing.assert_allclose(plain[name], compiled, rtol=1e-6, atol=1e-7)
