import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from cyclicdask.jobs.files import presets
from docs.generate import generated, schemas
from tests.samples import WAVES, waves


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("band =", "bnad =", r"job.toml:4: steps.clean.bnad: unknown key. Did you mean 'band'\?"),
        ('"spectrum"', '"spectrun"', r"job.toml:11: steps.modes.kind: .* Did you mean 'spectrum'\?"),
        (
            'input = "lead"',
            'input = "leed"',
            r"job.toml:12: steps.modes.input: there is no step 'leed'. Did you mean 'lead'\?",
        ),
        ('input = "lead"', 'input = "clean"', "takes a pair matrix"),
        ('input = "lead"', 'input = "lead.matrx"', "Did you mean 'matrix'"),
        ('input = "lead"', "", "steps.modes.input: is required"),
        ('input = "lead"', 'input = "lead"\nmodes = "4"', "job.toml:13: steps.modes.modes: got '4'"),
        ('input = "clean"', 'input = "clean"\nclosure = "cord"', "Did you mean 'chord'"),
        ('input = "modes"', 'input = "modes"\nby = "grop"', "job.toml:17: .*Did you mean 'group'"),
        ('input = "modes"', 'input = "modes"\nchannels = ["r1", "R2"]', "no channel 'R2'. Did you mean 'r2'"),
        ('input = "modes"', 'input = "modes"\nchannels = "lead"', "gives no 'dominant'"),
        ('input = "modes"', 'input = "modes"\nmode = 4', "steps.order.mode: .*modes 0 to 2"),
        ("band = [0.008, 0.08]", 'input = "modes"', "in a loop"),
        ("band = [0.008, 0.08]", "band = [0.008, 0.3]", r"job.toml:4: .*sub-p0: band edge 0.3 Hz is above the Nyquist"),
        ("band = [0.008, 0.08]", "band = 0.08", "should be a valid list"),
        ("band = [0.008, 0.08]", "sweep = { gsrr = [true] }", "Did you mean 'gsr'"),
        ("band = [0.008, 0.08]", "sweep = { gsr = [true, 2] }", "steps.clean.sweep.gsr: got 2"),
        ("band = [0.008, 0.08]", "sweep = { gsr = [true, true] }", "twice"),
        ("band = [0.008, 0.08]", "band = [0.008,", "not valid TOML"),
        ("[steps.clean]", "sed = 1\n[steps.clean]", "job.toml:2: sed: unknown key. Did you mean 'seed'"),
        ("[steps.clean]", 'name = "../up"\n[steps.clean]', "name: got '../up'"),
        ("[steps.order]", '[steps."../up"]', "a step's name"),
        ("[steps.clean]", '[select]\ngroup = "c"\n[steps.clean]', "select.group: no scan has group = 'c'"),
        ("[steps.clean]", "[select]\nage = { gte = 3 }\n[steps.clean]", "unknown key 'gte'. Did you mean"),
        ("[steps.clean]", "[select]\nage = { gt = 99 }\n[steps.clean]", "no scan meets"),
    ],
)
def test_a_wrong_job_is_located_and_changes_nothing(old, new, message, store, tmp_path):
    (tmp_path / "job.toml").write_text(WAVES.replace(old, new))
    before = sorted(store.rglob("*"))
    with pytest.raises(UsageError, match=message):
        cd.run(store, tmp_path / "job.toml")
    assert sorted(store.rglob("*")) == before


def test_a_job_survives_its_own_dump():
    job = waves(clean=cd.Preprocess(sweep={"band": [False, (0.01, None)]}))
    assert cd.Job(**job.model_dump(mode="json")) == job


def test_jobs_and_records_meet_their_schemas(store):
    known = schemas()
    swept = WAVES.replace(
        "band = [0.008, 0.08]", "band = [0.01, false]\nnotch = false\nsweep = { gsr = [true, false] }"
    )
    for text in [swept, *presets().values()]:
        jsonschema.validate(tomllib.loads(text), known["job.schema.json"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(tomllib.loads(WAVES.replace("band", "bnad")), known["job.schema.json"])
    cd.run(store, waves())
    for name, pattern in {"cohort": "cohort/*", "receipt": "receipts/*/*", "results": "results/*/commits/*"}.items():
        for path in [next(store.glob(pattern)), *store.glob(pattern)]:
            jsonschema.validate(json.loads(path.read_text())["record"], known[f"{name}.schema.json"])


def test_the_generated_files_are_current():
    for path, text in generated().items():
        assert (Path(__file__).parents[2] / path).read_text("utf-8") == text, f"{path} is out of date; run `make docs`"
