"""Timing a step and its peers through the direct call, `cd.run` and the command line."""

import functools
import json
import shutil
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import xarray as xr
from harness import CYCLICDASK, call, in_call, in_command, process, restoring, row
from peers import script
from sampling import FILES
from threadpoolctl import threadpool_limits

import cyclicdask as cd
from cyclicdask.model.step import CohortStep


@dataclass
class Case:
    """`steps` are timed, in a chain after `earlier` ones. `peers` names functions in `peers/`; the fastest counts.

    `shared` is a pattern, for `sampling`, of the library calls that both sides make.
    """

    title: str
    steps: list
    peers: dict
    cohorts: list
    earlier: tuple = ()
    variable: str = "matrix"  # of the last earlier step
    direct_only: bool = False
    shared: str = ""


def _job(steps):
    chain = {}
    for i, step in enumerate(steps):
        settings = step.model_dump(mode="json", exclude_unset=True)
        chain[f"s{i}"] = {"kind": step.kind, **settings, **({"input": f"s{i - 1}"} if i else {})}
    return {"name": "job", "steps": chain}


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(own)}" for key, own in value.items()) + "}"
    return json.dumps(value)


def _input(case, cohort):
    """What our first step takes, and the same numbers for the peer."""
    if not case.earlier:
        return cohort.labelled() if isinstance(case.steps[0], CohortStep) else cohort.scans, cohort.scans
    data = cohort.labelled()
    for step in case.earlier:
        if step.sweep:
            [(name, values)] = step.sweep.items()
            data = xr.concat([step.vary(**{name: value})(data) for value in values], name).assign_coords(
                {name: [*values]}
            )
        else:
            data = step(data)
    return data, data[case.variable].transpose("scan", ...).values.copy()


def _direct(case, cohort, data):
    given = {"events": cohort.events} if case.steps[0].kind == "epochs" else {}
    given |= {"force": cohort.labelled()["force"]} if cohort.forces else {}

    def chain():
        result = case.steps[0](data, rate=None if case.earlier else cohort.rate, **given)
        for step in case.steps[1:]:
            result = step(result)

    return call(chain), in_call(case.shared, chain)


def _through_a_store(case, cohort, folder):
    store, job = folder / "store", _job([*case.earlier, *case.steps])
    cd.ingest(store, cohort.labelled(), rate=cohort.rate)
    if case.earlier:
        cd.run(store, _job(case.earlier))
    (folder / "job.toml").write_text(f"steps = {_toml(job['steps'])}")
    restore = restoring(store)
    assert not cd.run(store, job).failed
    run, words = functools.partial(cd.run, store, job), ["run", store, folder / "job.toml"]
    shared = "|".join(filter(None, [FILES, case.shared]))
    return (
        (call(run, restore), in_call(shared, run, restore)),
        (process([*CYCLICDASK, *words], restore)[0], in_command(shared, words, restore)),
    )


def _as_a_script(name, folder):
    """In this process and as its own, each with the better of one job and as many as there are cores."""
    warm = [call(lambda: script.analyse(name, folder, 1))]
    choices = (1, -1) if warm[0] > 0.2 else (1,)
    warm += [call(lambda jobs=jobs: script.analyse(name, folder, jobs)) for jobs in choices[1:]]
    choices = choices if warm[0] > 1 else (1,)
    commands = [[sys.executable, "-m", "peers.script", name, folder, jobs] for jobs in choices]
    return min(warm), min(process(command)[0] for command in commands)


def compare(case, cohort, folder):
    data, inputs = _input(case, cohort)
    about = {"rate": cohort.rate, "events": cohort.events, "table": cohort.table()}
    with threadpool_limits(1):
        ours, share = _direct(case, cohort, data)
        theirs = {
            peer: call(lambda name=name: script.compute(name, inputs, about, cohort.forces))
            for peer, name in case.peers.items()
        }
    routes = {"direct": (ours, min(theirs.values()), share)}
    peers = [peer for peer in theirs if theirs[peer] < 2 * routes["direct"][1]]
    if not case.direct_only:
        script.save(folder / "files", inputs, about, cohort.forces)
        scripts = [_as_a_script(case.peers[peer], folder / "files") for peer in peers]
        best = map(min, zip(*scripts, strict=True))
        both = zip(_through_a_store(case, cohort, folder), best, strict=True)
        routes["run"], routes["command"] = ((ours, theirs, share) for (ours, share), theirs in both)
    row(f"{case.title}, {cohort}", " or ".join(peers), **routes)


def compare_all(cases, folder, wanted=()):
    """`wanted` keeps the cases whose titles hold any of these words."""
    with warnings.catch_warnings(action="ignore"):
        for case in (case for case in cases if not wanted or any(word in case.title for word in wanted)):
            for make, *shape in case.cohorts:
                compare(case, make(*shape), own := Path(tempfile.mkdtemp(dir=folder)))
                shutil.rmtree(own)
