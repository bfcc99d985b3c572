"""No step pays for another's imports."""

import subprocess
import sys

import pytest

from cyclicdask.jobs.catalogue import kinds

HEAVY = {"pandas", "xarray", "zarr", "dask", "matplotlib", "sklearn", "torch", "scipy.signal", "scipy.stats"}


def loaded(script):
    return set(
        subprocess.check_output([sys.executable, "-c", f"{script}\nimport sys; print(*sys.modules)"], text=True).split()
    )


@pytest.mark.parametrize("kind", kinds())
def test_a_step_loads_no_other_and_no_heavy_library(kind):
    modules = loaded(f"from cyclicdask.jobs.catalogue import step_class; step_class({kind!r})")
    assert {name.rpartition(".")[2] for name in modules if name.startswith("cyclicdask.steps.")} & set(kinds()) == {
        kind
    }
    assert not modules & HEAVY


def test_help_loads_no_numerical_library():
    assert not loaded("import cyclicdask.cli") & {"numpy", "numba", "pydantic", *HEAVY}
