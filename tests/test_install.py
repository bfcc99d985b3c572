"""The package works from outside the checkout. Its dependencies come from the environment of the tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_demo_runs_when_installed(route, tmp_path):
    def run(*command, **options):
        done = subprocess.run(command, capture_output=True, text=True, cwd=options.pop("cwd", tmp_path), **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    copy = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".git", ".venv", ".tools", ".*_cache", "__pycache__")
    )
    if route == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", copy)
        source = next(tmp_path.glob("dist/*.whl"))
    else:
        run("git", "init", "-q", cwd=copy)
        run("git", "add", ".", cwd=copy)
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "test", cwd=copy)
        source = f"git+{copy.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", "site", source)
    shutil.rmtree(copy)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert run(sys.executable, "-c", "import cyclicdask; print(cyclicdask.__file__)", env=environment).startswith(
        str(tmp_path)
    )
    assert "matches the true one" in run(tmp_path / "site" / "bin" / "cyclicdask", "demo", env=environment)
