import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import HealthCheck, settings

import cyclicdask as cd
from tests.samples import EXAMPLES, write_scan
from validation import recordings

settings.register_profile(
    "quick", max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """Real public recordings, which may not be redistributed."""
    folder = recordings.FOLDER.resolve()
    if not folder.is_dir():
        pytest.skip(f"no real recordings at {folder}; set CYCLICDASK_TEST_DATA")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli(tmp_path):
    """Runs the command line as a user would, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "cyclicdask", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def files(tmp_path):
    """Six text scans of different lengths, and a participants table."""
    folder = tmp_path / "files"
    for i in range(6):
        write_scan(
            folder / f"p{i}.csv", cd.simulate.chain(6, 120 + 7 * i, cycles=8, shuffle=False, seed=i)["series"].values
        )
    (folder / "participants.tsv").write_text(
        "participant_id\tgroup\tage\n" + "".join(f"p{i}\t{'ab'[i % 2]}\t{20 + i}\n" for i in range(6))
    )
    return folder


@pytest.fixture
def store(tmp_path, files):
    cd.ingest(tmp_path / "store", files, tr=2)
    return tmp_path / "store"


@pytest.fixture(scope="session")
def tool():
    """Finds a program that `.ci/tools` installs. Under CI a missing one is a failure, not a skip."""

    def find(name):
        tools = Path(__file__).parents[1] / ".tools"
        found = shutil.which(name, path=os.pathsep.join([str(tools / "bin"), os.environ["PATH"]])) or next(
            tools.glob(f"*/**/{name}"), None
        )
        if found is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; .ci/tools installs it")
        return str(found)

    return find


@pytest.fixture
def spawn():
    """Starts processes, and ends them and their descendants after the test."""
    started = []

    def start(*command, **options):
        started.append(psutil.Popen(list(map(str, command)), **options))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                member.kill()
        process.wait()


@pytest.fixture
def example(cli, data, tmp_path):
    """Ingests real recordings into the store of this name, by the manual's command."""

    def ingest(name):
        [command] = [command for command, store in EXAMPLES if store == name]
        cli(*(re.sub("^data/", f"{data}/", word) for word in shlex.split(command.replace("\\\n", ""))))
        return cd.open_cohort(tmp_path / name)

    return ingest
