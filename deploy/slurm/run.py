"""Run a job on Slurm workers: `python run.py STORE JOB --workers 8 --interface ib0`. Needs the extra `slurm`.

The store and the working folder must be on a file system that the nodes share. Connections use mutual TLS with
throwaway certificates, which dask-jobqueue passes to the workers as private files in the working folder.
"""

import argparse
import sys

from dask_jobqueue import SLURMCluster
from distributed import Client

import cyclicdask as cd


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("job")
    parser.add_argument("--set", action="append", default=[], help="as for `cyclicdask run`")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--interface", default="lo", help="the network between the nodes; loopback suits only one")
    parser.add_argument("--memory", default="4GB", help="for each worker")
    parser.add_argument("--walltime", default="01:00:00")
    parser.add_argument("--partition")
    options = parser.parse_args()
    cluster = SLURMCluster(
        cores=1,
        memory=options.memory,
        walltime=options.walltime,
        queue=options.partition,
        interface=options.interface,
        security=True,
        protocol="tls://",
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with cluster, Client(cluster) as client:
        cluster.scale(options.workers)
        client.wait_for_workers(1)
        summary = cd.run(options.store, options.job, settings=options.set, client=client)
    print(*summary.findings, summary.sentence(), sep="\n")
    return 1 if summary.failed else 0


if __name__ == "__main__":
    sys.exit(main())
