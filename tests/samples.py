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
