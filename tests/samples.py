"""Small inputs that many tests share."""

import re
from pathlib import Path

import numpy as np

import cyclicdask as cd

EXAMPLES = re.findall(
    r"^cyclicdask (ingest (\S+) data/(?:.*\\\n)*.*)",
    (Path(__file__).parents[1] / "docs/inputs.md").read_text(),
    re.MULTILINE,
)
WAVES = (Path(__file__).parents[1] / "benchmarks/main_job.toml").read_text()


def waves(**steps):
    """The main job, with steps changed or added."""
    main = {
        "clean": cd.Preprocess(band=(0.008, 0.08)),
        "lead": cd.LeadMatrix(input="clean"),
        "modes": cd.Spectrum(input="lead"),
        "order": cd.CyclicOrder(input="modes"),
    }
    return cd.Job(name="waves", steps=main | steps)


def write_scan(path, x, names=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    names = names or [f"r{i}" for i in range(x.shape[1])]
    np.savetxt(
        path,
        x,
        "%.17g",
        "\t" if path.suffix == ".tsv" else ",",
        header=("\t" if path.suffix == ".tsv" else ",").join(names),
        comments="",
    )
    return path


def walk(rng, samples=200, channels=5):
    """Autocorrelated channels."""
    return np.cumsum(rng.normal(size=(samples, channels)), axis=0) + rng.normal(size=(samples, channels))


def with_gaps(x, rng):
    x = x.copy()
    x[rng.random(len(x)) < 0.06] = np.nan
    x[[0, 1, -1]] = np.nan
    return x


def spectra(series, **preprocess):
    return cd.Spectrum()(cd.LeadMatrix()(cd.Preprocess(**preprocess)(series)))


def stored(store, scan=0):
    """One stored scan, without its padding."""
    cohort = cd.open_cohort(store).isel(scan=scan)
    return cohort["series"].isel(time=slice(int(cohort["samples"]))).compute()


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


def chunks_below(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.name != "zarr.json")


def write_table(path, names, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in [names, *rows]))
    return path


def write_events(path, rows):
    return write_table(path, ["onset", "duration", "trial_type"], rows)


def stored_events(store, scan=0):
    """One stored scan's events, as onsets, durations and conditions."""
    cohort = cd.open_cohort(store).isel(scan=scan)
    if "event_onset" not in cohort:
        return []
    columns = (cohort[f"event_{name}"].values.tolist() for name in ("onset", "duration", "condition"))
    return [row for row in zip(*columns, strict=True) if np.isfinite(row[0])]


def censored_rows(store, scan=0):
    return np.flatnonzero(np.isnan(stored(store, scan)).all("channel")).tolist()


def stored_breaks(store, scan=0):
    cohort = cd.open_cohort(store)
    return np.flatnonzero(cohort["after_break"][scan]).tolist() if "after_break" in cohort.coords else []
