"""Each deployment file passes its own validator, and the TLS configuration is used for real."""

import contextlib
import os
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import distributed
import jsonschema
import kubernetes_validate
import pytest
import yaml

import cyclicdask as cd
from tests.processes import Dask
from tests.samples import WAVES

DEPLOY = Path(__file__).parents[1] / "deploy"


def check(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_dockerfile_compose_and_scripts(tool):
    assert check(tool("dockerfile-utils"), "lint", DEPLOY / "Dockerfile") == ""
    config = check(
        tool("docker-compose"),
        "--file",
        DEPLOY / "compose/compose.yaml",
        "config",
        env=os.environ | {"CYCLICDASK_DATA": "/data"},
    )
    assert not [service for service in yaml.safe_load(config)["services"].values() if "ports" in service]
    check(tool("shellcheck"), DEPLOY / "make-certificates.sh", *(DEPLOY.parent / ".ci").iterdir())


def test_kubernetes(tool):
    for name in ("service", "cronjob"):
        kubernetes_validate.validate(
            yaml.safe_load((DEPLOY / f"kubernetes/{name}.yaml").read_text()), "1.32", strict=True
        )
    definitions = Path(tool("crds")) / "daskcluster.yaml"
    schema = yaml.safe_load(definitions.read_text())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    cluster = yaml.safe_load((DEPLOY / "kubernetes/cluster.yaml").read_text())
    jsonschema.validate(cluster, schema)
    for part in cluster["spec"].values():
        kubernetes_validate.validate(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": part["spec"]}, "1.32", strict=True
        )


def test_systemd(tool, tmp_path):
    for unit in DEPLOY.glob("systemd/*.service"):
        (tmp_path / unit.name).write_text(
            unit.read_text().replace("/opt/cyclicdask/bin", str(Path(sys.executable).parent))
        )
    assert "cyclicdask" not in check(tool("systemd-analyze"), "verify", *tmp_path.iterdir())


def test_the_slurm_script_submits_workers_under_tls(store, tmp_path):
    """`sbatch` here runs the job script at once; `bash -n` is that script's validator."""
    (tmp_path / "sbatch").write_text(
        '#!/bin/sh\nbash -n "$1" && cp "$1" job.sh && (bash job.sh >/dev/null 2>&1 & echo "Submitted batch job $!")'
    )
    (tmp_path / "scancel").write_text("#!/bin/sh")
    for name in ("sbatch", "scancel"):
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    shown = check(
        sys.executable,
        DEPLOY / "slurm/run.py",
        store,
        "cortical-waves",
        "--workers",
        1,
        cwd=tmp_path,
        env=environment,
        timeout=200,
    )
    assert "6 scans computed" in shown
    assert " tls://127.0.0.1:" in (tmp_path / "job.sh").read_text()


def test_a_tls_cluster_runs_the_job_and_turns_strangers_away(store, spawn, cli, tool, tmp_path):
    tool("openssl")
    for name in ("tls", "other"):
        check(DEPLOY / "make-certificates.sh", tmp_path / name)
    (tmp_path / "dask.yaml").write_text((DEPLOY / "dask.yaml").read_text().replace("/etc/cyclicdask", str(tmp_path)))
    environment = os.environ | {"DASK_CONFIG": str(tmp_path / "dask.yaml")}

    def security(name):
        files = {
            "tls_client_cert": f"{name}/cert.pem",
            "tls_client_key": f"{name}/key.pem",
            "tls_ca_file": "tls/ca.pem",
        }
        return distributed.Security(**{key: str(tmp_path / file) for key, file in files.items()})

    cluster = Dask(spawn, protocol="tls", env=environment).ready(security=security("tls"))
    (tmp_path / "job.toml").write_text(WAVES)
    cli("run", store, "job.toml", "--scheduler", cluster.address, env=environment)
    assert cd.open_results(store, "job")["order"]["scans"] == 6
    with pytest.raises(OSError):
        distributed.Client(cluster.address, security=security("other"), timeout=1, set_as_default=False)
    anonymous = ssl.create_default_context(cafile=tmp_path / "tls/ca.pem")
    anonymous.check_hostname = False
    with (
        contextlib.suppress(ssl.SSLError, ConnectionError),
        socket.create_connection(("127.0.0.1", int(cluster.address.rpartition(":")[2])), 10) as raw,
    ):
        assert anonymous.wrap_socket(raw).recv(1) == b""  # a scheduler greets those whom it accepts
    assert "cannot reach a scheduler" in cli("run", store, "job.toml", "--scheduler", cluster.address, status=2).stderr
