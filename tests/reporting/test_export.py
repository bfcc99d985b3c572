import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.io import loadmat

import cyclicdask as cd
from cyclicdask.errors import DamagedError, UsageError
from cyclicdask.reporting.cells import cells, rows
from tests.samples import walk, write_scan


def table(path):
    """Python's parser reads the numbers, since it rounds correctly."""
    columns = pd.read_csv(path, sep="\t").select_dtypes(float).columns
    return pd.read_csv(path, sep="\t", dtype=dict.fromkeys(columns, object)).astype(dict.fromkeys(columns, float))


def defused(names):
    return [f"'{name}" if name[0] in "=-" else name for name in names]


@pytest.fixture
def results(awkward):
    return cd.open_results(awkward, "job").compute()


def test_tables_hold_every_digit_and_no_formula(awkward, results, names, cli, tmp_path):
    cli("export", awkward, "job", "-o", "out")
    lead = table(tmp_path / "out/lead/matrix.tsv")
    assert list(lead) == ["scan", "subject", "session", "gsr", "channel_a", "channel_b", "matrix"]
    np.testing.assert_array_equal(lead["matrix"], results["lead"]["matrix"].values.ravel())
    assert lead["matrix"].isna().any()
    assert list(lead["channel_b"][:6]) == list(lead["channel_a"][:36:6]) == defused(names)
    assert list(lead["subject"][::72]) == defused(results["lead"]["subject"].values)
    vector = table(tmp_path / "out/modes/vector.tsv")
    np.testing.assert_array_equal(
        vector["vector_real"] + 1j * vector["vector_imag"], results["modes"]["vector"].values.ravel()
    )
    assert set(table(tmp_path / "out/order/order.tsv")["order"].dropna()) == set(defused(names))
    assert list(table(tmp_path / "out/scans.tsv")["group"]) == defused(results["lead"]["group"].values)


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_netcdf_and_matlab_files_equal_the_results(engine, awkward, results, names, tmp_path):
    assert len(cd.export(awkward, "job", tmp_path, format=["netcdf", "mat"])) == 12
    for step, node in results.children.items():
        netcdf, matlab = (
            xr.load_dataset(tmp_path / f"{step}.nc", engine=engine),
            loadmat(tmp_path / f"{step}.mat", simplify_cells=True),
        )
        assert set(netcdf.coords) == {name.replace(" ", "_") for name in node.coords}
        assert netcdf.attrs == node.attrs
        for name, variable in node.data_vars.items():
            if variable.dtype.kind in "fibc":
                own = netcdf[name] if name in netcdf else netcdf[f"{name}_real"] + 1j * netcdf[f"{name}_imag"]
                np.testing.assert_array_equal(own, variable)
                assert (own.dims, own.dtype) == (variable.dims, variable.dtype)
                np.testing.assert_array_equal(matlab[name], variable.squeeze())
    netcdf, matlab = xr.load_dataset(tmp_path / "lead.nc"), loadmat(tmp_path / "lead.mat", simplify_cells=True)
    assert list(netcdf["channel_a"].values) == list(matlab["channel_a"]) == names
    assert "age_(years)" in netcdf.coords
    assert list(matlab["dimensions"]["matrix"]) == ["scan", "gsr", "channel_a", "channel_b"]


@given(arrays(float, array_shapes(min_dims=2, max_dims=2)))
def test_any_number_reads_back_exactly(matrix):
    assert "\t".join(rows(matrix)).split("\t") == cells(matrix)
    assert len(rows(matrix)) == len(matrix)
    assert [text == "n/a" for text in cells(matrix)] == np.isnan(matrix).ravel().tolist()
    np.testing.assert_array_equal([float(text.replace("n/a", "nan")) for text in cells(matrix)], matrix.ravel())


def test_a_swept_cohort_steps_table_has_scans_first(awkward, results, tmp_path):
    cd.export(awkward, "job", tmp_path, steps="order")
    found = table(tmp_path / "order/agreement.tsv")
    assert list(found) == ["scan", "subject", "session", "gsr", "agreement"]
    np.testing.assert_array_equal(found["agreement"], results["order"]["agreement"].T.values.ravel())


def test_variables_of_several_chunks_are_exported_whole(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("cyclicdask.store.snapshot.PART_BYTES", 2000)
    monkeypatch.setattr("cyclicdask.store.snapshot.LARGEST_CHUNK_BYTES", 200)
    columns = {"a b": ("scan", np.arange(7.0)), "a_b": ("scan", -np.arange(7.0))}
    cd.ingest(tmp_path / "s", xr.DataArray(rng.normal(size=(7, 40, 4)), columns, ("scan", "time", "channel")))
    cd.run(tmp_path / "s", cd.Job(steps={"path": cd.Signature()}))
    cd.export(tmp_path / "s", "job", tmp_path, format=["tsv", "netcdf", "mat", "bids"])
    expected = xr.open_zarr(cd.results_path(tmp_path / "s", "job"), group="path")["level_3"]
    assert 1 < len(expected.chunks[0]) < 7 and len(expected.chunks[1]) > 1
    np.testing.assert_array_equal(table(tmp_path / "path/level_3.tsv")["level_3"], expected.values.ravel())
    np.testing.assert_array_equal(loadmat(tmp_path / "path.mat")["level_3"], expected)
    netcdf = xr.load_dataset(tmp_path / "path.nc")
    np.testing.assert_array_equal(netcdf["level_3"], expected)
    np.testing.assert_array_equal([netcdf["a_b_"], netcdf["a_b"]], [np.arange(7), -np.arange(7)])
    last = sorted(tmp_path.glob("sub-*/*Level3*.tsv"))[-1]
    np.testing.assert_array_equal(table(last).set_index("Node"), expected[-1, ..., -1])


def test_bids_matrices_stay_in_their_folder(awkward, results, names, tmp_path):
    out = tmp_path / "deep" / "out"
    files = cd.export(awkward, "job", out, format="bids")
    assert sorted(files) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    assert len(list(out.glob("sub-*/ses-*/*_relmat.tsv"))) == 11 * 2
    matrix = table(out / "sub-up/ses-2/sub-up_ses-2_desc-LeadMatrixGsrTrue_relmat.tsv").set_index("Node")
    lead = results["lead"]["matrix"].sel(gsr=True)
    np.testing.assert_array_equal(matrix, lead[(lead["subject"] == "../up") & (lead["session"] == "2")][0])
    assert list(matrix) == list(matrix.index) == defused(names)
    assert json.loads((out / "desc-LeadMatrixGsrTrue_relmat.json").read_text())["Selection"] == {"gsr": True}


def test_labels_that_would_coincide_get_their_own_files(tmp_path, rng):
    series = xr.DataArray(
        rng.normal(size=(3, 50, 4)), {"subject": ("scan", ["a-b", "a.b", "日本"])}, ("scan", "time", "channel")
    )
    cd.ingest(tmp_path / "store", series)
    cd.run(tmp_path / "store", cd.Job(steps={"lead": cd.LeadMatrix()}))
    cd.export(tmp_path / "store", "job", tmp_path / "out", format="bids")
    assert len({path.read_text() for path in tmp_path.glob("out/sub-*/*.tsv")}) == 3


def test_scans_that_differ_in_another_field_alone_get_their_own_files(tmp_path, rng):
    for name in ("p1_AP", "p1_PA"):
        write_scan(tmp_path / "files" / f"{name}.csv", walk(rng))
    cd.ingest(tmp_path / "store", tmp_path / "files", pattern="{subject}_{direction}.csv")
    cd.run(tmp_path / "store", cd.Job(steps={"lead": cd.LeadMatrix()}))
    cd.export(tmp_path / "store", "job", tmp_path / "out", format="bids")
    assert len({path.read_text() for path in tmp_path.glob("out/sub-p1/*.tsv")}) == 2


def test_figures_keep_names_as_text(awkward, names, tmp_path):
    files = cd.export(awkward, "job", tmp_path, format=["svg", "pdf"], steps="lead")
    assert files[1].read_bytes().startswith(b"%PDF")
    assert set(names) <= {element.text for element in ElementTree.parse(files[0]).iter()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "cvs"}, "no format"),
        ({"steps": "laed"}, "lead"),
        ({"format": "bids", "steps": "order"}, "have none"),
    ],
)
def test_a_wrong_export_writes_nothing(options, message, awkward, tmp_path):
    with pytest.raises(UsageError, match=message):
        cd.export(awkward, "job", tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_a_report_and_exports_need_no_step_classes(awkward, tmp_path):
    code = """
import sys, cyclicdask as cd
cd.report(sys.argv[1], "job", "page.html")
cd.export(sys.argv[1], "job", "out", format=["tsv", "netcdf", "mat", "bids"], steps=["lead", "order"])
from cyclicdask.model.step import Step
def below(base):
    return [found for own in base.__subclasses__() for found in (own, *below(own))]
print(*(step.kind for step in below(Step) if hasattr(step, "kind")))
"""
    assert subprocess.check_output([sys.executable, "-c", code, awkward], text=True, cwd=tmp_path).split() == []
    assert cd.open_results(awkward, "job")["lead"].attrs["summary"][:20] in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("format", ["tsv", "netcdf", "mat", "bids"])
def test_a_missing_chunk_is_never_exported(format, store, tmp_path):
    url = cd.run(store, cd.Job(steps={"lead": cd.LeadMatrix()})).url
    (Path(url) / "lead/matrix/c/0/0/0").unlink()
    with pytest.raises(DamagedError, match="lead/matrix"):
        cd.export(store, "job", tmp_path / "out", format=format)
    assert not [path for path in (tmp_path / "out").rglob("*") if re.search(r"matrix|relmat\.tsv|lead\.", path.name)]
