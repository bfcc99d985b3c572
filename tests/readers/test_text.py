import gzip
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from tests.samples import stored, write_scan

X = np.round(np.random.default_rng(0).normal(size=(12, 4)) * 50, 3)
NAMES = ["V1 left", "Précunéus", "M1", "SMA"]
FRAME = pd.DataFrame(X, columns=NAMES)
CLEAN = FRAME.to_csv(index=False)
ROWS = FRAME.T.to_csv(header=False, sep="\t")
TIMES = np.arange(12) * 0.72

SAME_SCAN = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs and decimal commas": FRAME.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "runs of spaces": CLEAN.replace(",", "   "),
    "single spaces and quotes": FRAME.to_csv(index=False, sep=" "),
    "spaces and decimal commas": FRAME.to_csv(index=False, sep=" ", decimal=","),
    "padding": CLEAN.replace(",", " , "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "no final newline": CLEAN.strip(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "empty rows at the end": CLEAN + ",,,\n,,,\n",
    "title": "Resting state, run 1\n\n" + CLEAN,
    "padded title": "Subject,12,,\nExported 2020-01-02,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made by hand, 2020\n" + CLEAN + "# end\n",
    "commented header": "# " + CLEAN,
    "units": CLEAN.replace("\n", "\nuV,uV,mV,a.u.\n", 1),
    "dashes for units": FRAME.to_csv().replace("\n", "\n,-,-,-,-\n", 1),
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "row index": FRAME.to_csv(),
    "row index, twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "R's row names": FRAME.set_axis([str(i + 1) for i in range(12)]).to_csv(sep=" ", quoting=2, index_label=False),
    "volume labels": FRAME.set_axis([f"vol{i}" for i in range(12)]).to_csv(),
    "a column of text": FRAME.assign(condition="rest").to_csv(index=False),
    "a line break in a name": CLEAN.replace("V1 left", '"V1\nleft"'),
    "more text than numbers": FRAME.assign(**dict.fromkeys("abcde", "rest")).to_csv(index=False),
    "rows": ROWS,
    "padded rows": "".join(" " + line.replace("\t", " \t", 1) + "\t\n" for line in ROWS.splitlines()),
    "rows under numbers": FRAME.T.to_csv(),
    "rows under a named corner": FRAME.T.to_csv(index_label="region"),
    "rows under a counter": FRAME.T.add_prefix("t").to_csv(),
    "rows under a title": "Regions of subject 3\n" + ROWS,
}


def ingest(tmp_path, content, name="scan.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return cd.ingest(tmp_path / "store", tmp_path / name, **options)


def assert_scan(tmp_path, values=X, names=NAMES):
    scan = stored(tmp_path / "store")
    assert scan["channel"].values.tolist() == names
    np.testing.assert_array_equal(scan, values)
    return scan


@pytest.mark.parametrize("form", SAME_SCAN)
def test_an_ordinary_file_gives_the_clean_files_scan(form, tmp_path):
    assert ingest(tmp_path, SAME_SCAN[form]).left_out == {}
    assert assert_scan(tmp_path)["rate"].isnull()


def test_gzip_and_workbooks(tmp_path):
    ingest(tmp_path, gzip.compress(CLEAN.encode()), "scan.csv.gz")
    assert assert_scan(tmp_path)["subject"] == "scan"
    book = openpyxl.Workbook()
    for row in [["Title"], NAMES, *X.tolist()]:
        book.active.append(row)
    book.save(tmp_path / "scan.xlsx")
    assert cd.ingest(tmp_path / "store", tmp_path / "scan.xlsx").unchanged == 1


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("time", TIMES),
        ("Time (s)", TIMES + 3),
        ("time_ms", TIMES * 1000),
        ("t", TIMES),
        ("", TIMES),
        ("timestamp", pd.Timestamp("2020-01-02 10:00") + pd.to_timedelta(np.round(TIMES, 2), "s")),
    ],
)
def test_a_time_column_gives_the_rate(name, times, tmp_path):
    ingest(tmp_path, FRAME.set_axis(times).to_csv(index_label=name))
    assert assert_scan(tmp_path)["rate"] == 1 / 0.72


def test_rounded_times_give_the_round_rate(tmp_path, rng):
    ingest(
        tmp_path,
        pd.DataFrame({"time": np.round(np.arange(999) / 256, 3), "a": rng.random(999), "b": rng.random(999)}).to_csv(
            index=False
        ),
    )
    assert stored(tmp_path / "store")["rate"] == 256


def test_uneven_times_and_disagreeing_rates_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"2\.88 is followed by 4\.32.*--trust-rate"):
        ingest(tmp_path, FRAME.set_axis(TIMES).drop(TIMES[5]).to_csv(index_label="time"))
    timed = FRAME.set_axis(TIMES).to_csv(index_label="time")
    with pytest.raises(UsageError, match=r"TR 2 s, but its time column says TR 0\.72 s"):
        ingest(tmp_path, timed, tr=2)
    ingest(tmp_path, timed, tr=2, trust_rate=True)
    assert stored(tmp_path / "store")["rate"] == 0.5


@pytest.mark.parametrize("options", [{"header": False, "index": False}, {"index": False}, {}, {"header": False}])
@pytest.mark.parametrize("channels_in", ["rows", "columns"])
def test_unnamed_channels_need_the_flag(options, channels_in, tmp_path):
    text = pd.DataFrame(X.T if channels_in == "rows" else X).to_csv(**options)
    with pytest.raises(UsageError, match=r"scan\.csv: .*--channels-in"):
        ingest(tmp_path, text)
    assert not (tmp_path / "store").exists()
    ingest(tmp_path, text, channels_in=channels_in)
    assert_scan(tmp_path, names=list("0123"))


def test_a_flag_that_contradicts_the_names_is_refused(tmp_path):
    with pytest.raises(UsageError, match="its columns are named"):
        ingest(tmp_path, CLEAN, channels_in="rows")


def test_1d_files_have_channels_in_columns(tmp_path):
    ingest(tmp_path, FRAME.set_axis(["#10", "#11", "#26", "#49"], axis=1).to_csv(sep="\t", index=False), "a.1D")
    assert_scan(tmp_path, names=["#10", "#11", "#26", "#49"])


@pytest.mark.parametrize("missing", ["", "n/a", "NaN", "NA", "#N/A", "null"])
@pytest.mark.parametrize("across", [False, True])
def test_missing_cells_stay_missing_and_are_counted(missing, across, tmp_path):
    x = X.copy()
    x[:, 3], x[0], x[5], x[7, 1], x[:, 2] = np.nan, np.nan, np.nan, np.inf, 3
    frame = pd.DataFrame(x, columns=NAMES)
    ingest(
        tmp_path, frame.T.to_csv(header=False, na_rep=missing) if across else frame.to_csv(index=False, na_rep=missing)
    )
    scan = assert_scan(tmp_path, x)
    assert (scan["dead_channels"], scan["censored_share"]) == (2, 0.25)


def test_empty_first_samples_beside_text_keep_their_place(tmp_path):
    frame = FRAME.set_axis(STAMPS).assign(condition="rest")
    frame.iloc[:2, :4] = np.nan
    ingest(tmp_path, frame.to_csv(index_label="time"))
    assert assert_scan(tmp_path, frame[NAMES])["rate"] == 0.5


def test_repeated_names_are_kept_apart_and_reported(tmp_path):
    summary = ingest(tmp_path, FRAME.set_axis(["a", "a", "a_2", "b"], axis=1).to_csv(index=False))
    assert_scan(tmp_path, names=["a", "a_3", "a_2", "b"])
    assert "repeated channel names" in summary.notes[0]


STAMPS = pd.date_range("2020-01-02 10:00", periods=12, freq="2s")
DATED = FRAME.set_axis(STAMPS).assign(condition="rest").to_csv(index_label="time")
LINES = CLEAN.splitlines(keepends=True)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (CLEAN.replace(str(X[4, 2]), "oops"), "line 6, cell 3, holds 'oops'"),
        (CLEAN.replace(str(X[0, 0]), "oops"), "line 2, cell 1, holds 'oops'"),
        (CLEAN.replace(str(X[0, 3]), "1.2.3"), "line 2, cell 4"),
        (ROWS.replace(str(X[4, 2]), "oops"), "line 3, cell 6"),
        ("".join([*LINES[:3], "1,2\n", *LINES[3:]]), "line 4 has 2 cells"),
        ("".join([*LINES[:1], "1,2,3\n", *LINES[1:]]), "line 2 has 3 cells"),
        ("".join([*LINES[:3], "1,2,3,4,5\n", *LINES[3:]]), "line 4 has 5 cells"),
        (CLEAN[:-15], "line 13 has"),
        (ROWS[:-40], "line 4 has"),
        (CLEAN + "Mean,1,2,3\n", "line 14, cell 1"),
        (DATED + "Total,1,2,3,4,rest\n", "line 14, cell 1"),
        (DATED.replace(str(X[0, 0]), "about 6"), "line 2, cell 2, holds 'about 6'"),
        (re.sub(r",-([0-9.]+)", r",(\1)", DATED), "where a number belongs"),
        (DATED.replace("10:00:04", "soon"), "text that is no time"),
        (FRAME.set_axis(43832 + TIMES / 86400).to_csv(index_label="time"), "a spreadsheet's dates"),
        (FRAME.set_axis(np.where(TIMES == 1.44, np.nan, TIMES)).to_csv(index_label="time"), "no time for sample 3"),
        (CLEAN + "End of export\n", "a footer"),
        (CLEAN.replace(",SMA", ",SMA,more"), "line 1 has 5 names for 4 columns"),
        (CLEAN.replace(",SMA", ""), "line 1 has 3 names for 4 columns"),
        (FRAME.corr().to_csv(), "matrix of channel pairs"),
        ("", "empty"),
        (LINES[0], "no lines of numbers"),
        (bytes(range(256)), "not text"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_the_others_are_stored(content, reason, tmp_path):
    write_scan(tmp_path / "files" / "good.csv", X, NAMES)
    (tmp_path / "files" / "bad.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    summary = cd.ingest(tmp_path / "store", tmp_path / "files")
    assert reason in summary.left_out[str(tmp_path / "files" / "bad.csv")]
    assert summary.scans == 1
    assert_scan(tmp_path)
