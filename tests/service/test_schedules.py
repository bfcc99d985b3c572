import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from cyclicdask.service.schedule import queue_due
from cyclicdask.store.records import OutcomeRecord
from cyclicdask.store.runs import RunFiles
from cyclicdask.store.store import Store
from tests.samples import WAVES, walk, waves, write_scan

BERLIN = ZoneInfo("Europe/Berlin")


def later(**period):
    return lambda: datetime.now(UTC) + timedelta(**period)


def tick(store, now):
    """Queue what is due, and let it end at once."""
    folder = Store.open(store).folder
    queued = queue_due(folder, now)
    for run in queued:
        RunFiles(folder, run).finish(OutcomeRecord(state="done"))
    return queued


@pytest.mark.parametrize(
    ("cron", "night", "expected"),
    [
        ("30 2 * * *", (2097, 3, 30), ["30 02:30+0100", "31 03:00+0200", "01 02:30+0200"]),
        ("30 2 * * *", (2097, 10, 26), ["26 02:30+0200", "27 02:30+0200", "28 02:30+0100"]),
    ],
)
def test_a_daily_schedule_runs_once_on_the_night_of_each_clock_change(cron, night, expected, store):
    cd.schedule.add(store, waves(), cron, timezone="Europe/Berlin")
    start = datetime(*night, tzinfo=BERLIN).astimezone(UTC)
    assert len(tick(store, start)) == 1  # all the nights since it was added are made up once
    moments = [start + timedelta(minutes=10 * i) for i in range(6 * 60)]
    assert [f"{now.astimezone(BERLIN):%d %H:%M%z}" for now in moments if tick(store, now)] == expected


def test_runs_never_overlap_and_rival_services_queue_one(store):
    cd.schedule.add(store, waves(), "* * * * *")
    folder = Store.open(store).folder
    with ThreadPoolExecutor(6) as pool:
        queued = pool.map(lambda minutes: queue_due(folder, later(minutes=minutes)()), range(2, 8))
    assert [run for own in queued for run in own] == ["waves.1"]
    assert queue_due(folder, later(hours=1)()) == []
    cd.Run(store, "waves.1").cancel()
    assert tick(store, later(hours=1)()) + tick(store, later(hours=1)()) == ["waves.2"]


def test_each_night_takes_in_new_scans_and_computes_only_them(files, cli, tmp_path, rng):
    (tmp_path / "job.toml").write_text(WAVES)
    cli(
        "schedule", "add", "new", "job.toml", "--cron", "0 2 * * *", "--source", "files", "--tr", 2, "--name", "nightly"
    )
    assert json.loads(cli("schedule", "list", "new", "--json").stdout)["schedules"][0]["next"].endswith(
        "T02:00:00+00:00"
    )
    store = tmp_path / "new"
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: cd.serve(store, once=True, clock=later(days=1)), range(2)))
    write_scan(files / "p6.csv", walk(rng, 100, 6))
    for days in (2, 2, 9):
        cd.serve(store, once=True, clock=later(days=days))
    runs = cd.runs(store)
    assert [(run.state, run.summary["computed"], run.summary["version"]) for run in runs] == [
        ("done", 6, 1),
        ("done", 1, 2),
        ("done", 0, 2),
    ]
    assert cli("logs", "new", "nightly.1").stdout.count("started") == 1
    assert "nightly.3" in cli("status", "new").stdout
    cli("schedule", "remove", "new", "nightly")
    assert cd.serve(store, once=True, clock=later(days=20)) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cron": "0 25 * * *"}, "not a cron expression"),
        ({"cron": "0 0 31 2 *"}, "cron expression|never"),
        ({"timezone": "Europe/Berln"}, "Did you mean 'Europe/Berlin'"),
        ({"name": "../up"}, "a schedule's name"),
        ({"sources": ["absent"]}, "does not exist"),
        ({"ingest": {"patern": "x"}}, "Did you mean 'pattern'"),
        ({"name": "taken"}, "already a schedule"),
    ],
)
def test_a_wrong_schedule_is_refused(options, message, store):
    cd.schedule.add(store, waves(), "0 2 * * *", name="taken")
    with pytest.raises(UsageError, match=message):
        cd.schedule.add(store, waves(), **{"cron": "0 2 * * *"} | options)


def test_a_submitted_run_gives_its_own_version_and_reports_what_was_left_out(store, files, rng, cli):
    with pytest.raises(UsageError, match="Nyquist"):
        cd.submit(store, waves(), settings={"clean.band": [0.1, 9]})
    assert cd.runs(store) == []
    cd.ingest(store, write_scan(files / "short.csv", walk(rng, 9, 6)), tr=2)
    run = cd.submit(store, waves())
    assert json.loads(cli("status", store, run.id, "--wait", "--json", status=1).stdout)["state"] == "partial"
    cd.run(store, waves(modes=cd.Spectrum(input="lead", modes=1)))
    assert run.results()["modes"].sizes["mode"] == 3
    assert "left out sub-short" in run.logs()
    assert run.cancel().state == "partial"
