"""Stores on a real S3 server: SeaweedFS, on loopback."""

import json
import os
import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import xarray as xr

import cyclicdask as cd
from cyclicdask.errors import DamagedError, StoreError, UsageError
from cyclicdask.store.bucket import Bucket
from tests.processes import CYCLICDASK, free_port, until
from tests.samples import WAVES, waves

KEY, SECRET = "test-key-1234", "test-secret-5678"


@pytest.fixture(scope="module")
def server(tool, tmp_path_factory):
    folder, weed = tmp_path_factory.mktemp("s3"), tool("weed")
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    loopback = [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-s3",
        "-s3.ip.bind=127.0.0.1",
        "-s3.port.iceberg=0",
    ]
    command = [
        weed,
        "server",
        f"-dir={folder}",
        *loopback,
        "-s3.config=s3.json",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=30",
    ]
    process = subprocess.Popen(
        [*command, *(f"-{name}={port}" for name, port in ports.items())], cwd=folder, stderr=subprocess.DEVNULL
    )
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}", "AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true",
    }  # fmt: skip

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0

    try:
        until(listens)
        master = f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
        subprocess.run(
            [weed, "shell", master],
            input=b"s3.bucket.create -name study\n",
            capture_output=True,
            check=True,
            timeout=60,
        )
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                patch.delenv(name)
            for name, value in variables.items():
                patch.setenv(name, value)
            yield
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def url(server):
    return f"s3://study/{uuid.uuid4().hex}/my store"


def test_the_main_job_gives_the_local_results(url, store, files, cli, tmp_path):
    (tmp_path / "waves.toml").write_text(WAVES)
    cli("ingest", url, files, "--tr", 2)
    published = json.loads(cli("run", url, "waves.toml", "--workers", 1, "--json").stdout)["url"]
    cd.run(store, tmp_path / "waves.toml")
    xr.testing.assert_identical(cd.open_results(url, "waves").compute(), cd.open_results(store, "waves").compute())
    xr.testing.assert_identical(cd.open_cohort(url).compute(), cd.open_cohort(store).compute())
    assert published.startswith(f"{url}/results/waves/")
    assert cd.run(url, tmp_path / "waves.toml").reused == 6
    run = cd.submit(url, tmp_path / "waves.toml", settings={"modes.modes": 1})
    assert run.results(120)["modes"].sizes["mode"] == 1
    assert cd.gc(url, keep=1, grace_hours=0).removed["snapshots"] == [published.removeprefix(f"{url}/")]
    bucket = Bucket(url)
    assert not [
        path
        for path, _ in bucket.walk("")
        if not path.startswith("lease")
        and (SECRET.encode() in (content := bucket.read(path)) or KEY.encode() in content)
    ]
    bucket.delete(next(path for path, _ in bucket.walk("results") if "lead/matrix/c/" in path))
    with pytest.raises(DamagedError):
        cd.open_results(url, "waves")["lead"]["matrix"].compute()
    assert len(cd.verify(url).damaged) == 1


def test_the_commit_race(url, files, spawn):
    with ThreadPoolExecutor(15 * 8) as pool:  # all at once, since the server takes seconds over each race
        create = Bucket(f"{url}-race").create
        races = [pool.map(create, [f"log/{name}"] * 8, [b"%d" % i for i in range(8)]) for name in range(15)]
        assert list(map(sum, races)) == [1] * 15
        list(pool.map(lambda path: cd.ingest(url, path, tr=2), files.glob("*.csv")))
    assert len(cd.info(url)["scans"]) == 6
    assert [driver.wait() for driver in [spawn(*CYCLICDASK, "run", url, "cortical-waves") for _ in range(2)]] == [0, 0]
    assert len(cd.history(url, "cortical-waves")) == 1


def test_errors_name_the_remedy_and_no_credential(url, monkeypatch):
    with pytest.raises(UsageError, match="never in the URL") as refusal:
        cd.open_cohort(f"s3://{KEY}:{SECRET}@study/x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", wrong := "wrong-secret-9999")
    with pytest.raises(StoreError, match="AWS_") as failure:
        cd.run(url, waves())
    assert not [text for text in (KEY, SECRET, wrong) if text in f"{refusal.value} {failure.value}"]
