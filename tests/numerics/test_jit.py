import os
import shutil
import subprocess
import sys
from pathlib import Path

import cyclicdask as cd
from tests.samples import WAVES


def test_a_cache_that_is_cut_short_or_unwritable_costs_only_time(cli, store, tmp_path):
    (tmp_path / "job.toml").write_text('[steps.lead]\nkind = "lead_matrix"')
    cache = tmp_path / "cache"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    cli("run", store, "job.toml", env=environment)
    written = list(cache.rglob("*.nb[ci]"))
    assert written
    for path in written:
        path.write_bytes(path.read_bytes()[:50])
    (tmp_path / "job.toml").write_text(WAVES.partition("[steps.modes]")[0])
    assert "6 scans computed" in cli("run", store, "job.toml", env=environment).stderr
    nowhere = {
        "NUMBA_CACHE_DIR": str(tmp_path / "job.toml" / "x"),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    (tmp_path / "job.toml").write_text('[steps.lead]\nkind = "lead_matrix"\nclosure = "chord"')
    assert "6 scans computed" in cli("run", store, "job.toml", env=os.environ | nowhere).stderr


def test_new_workers_compile_nothing(cli, store, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    (tmp_path / "job.toml").write_text('[steps.lead]\nkind = "lead_matrix"')
    shutil.copytree(store, tmp_path / "copy")
    cli("run", store, "job.toml", env=environment)
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.nb[ci]")}
    assert "6 scans computed" in cli("run", "copy", "job.toml", "--workers", "2", env=environment).stderr
    assert written
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.nb[ci]")} == written


def test_code_that_was_saved_under_anothers_name_is_not_run(tmp_path):
    script = "import numpy as np; from cyclicdask.steps.cyclicity.order.skew_spectrum import dot\n"
    script += "print([dot(x, x) for x in (np.full(2, 1.5), np.full(2, 3))])"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[4.5, 18.0]\n"
    first, second = sorted(tmp_path.rglob("*.nbc"))
    shutil.copy(second, first)
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[4.5, 18.0]\n"


def test_an_upgrade_reaches_the_kernels_that_call_changed_ones(tmp_path):
    package = shutil.copytree(
        Path(cd.__file__).parent, tmp_path / "cyclicdask", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "numerics/outer.py").write_text(
        "from cyclicdask.numerics.inner import inner\nfrom cyclicdask.numerics.jit import kernel\n"
        "@kernel\ndef outer():\n    return inner()"
    )
    command = [sys.executable, "-B", "-c", "from cyclicdask.numerics.outer import outer; print(outer())"]
    for answer in "12":
        (package / "numerics/inner.py").write_text(
            f"from cyclicdask.numerics.jit import kernel\n@kernel\ndef inner():\n    return {answer}"
        )
        assert subprocess.check_output(command, cwd=tmp_path, text=True) == f"{answer}\n"
