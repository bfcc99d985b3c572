"""Imports are lazy: a command or a step loads only what it uses."""

import subprocess
import sys

import pytest

from cyclicdask.jobs.catalogue import kinds


def loaded(script):
    return set(
        subprocess.check_output([sys.executable, "-c", f"{script}\nimport sys; print(*sys.modules)"], text=True).split()
    )


@pytest.mark.parametrize("kind", kinds())
def test_a_step_loads_no_other(kind):
    modules = loaded(f"from cyclicdask.jobs.catalogue import step_class; step_class({kind!r})")
    step_files = {name.rpartition(".")[2] for name in modules if name.startswith("cyclicdask.steps.")}
    assert step_files & set(kinds()) == {kind}


def test_help_loads_no_numerical_library():
    assert not loaded("import cyclicdask.cli") & {"numpy", "numba", "pydantic", "dask", "matplotlib", "zarr"}
