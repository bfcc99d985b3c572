import pandas as pd
import pytest

import cyclicdask as cd
from cyclicdask.errors import UsageError
from cyclicdask.readers.participants import doubts
from cyclicdask.store.participants import match_identifiers
from tests.samples import walk, write_scan

TABLE = pd.DataFrame(
    {"participant_id": ["sub-01", "sub-02", "sub-10"], "group": ["Contrôle", "None", None], "age": [20.5, None, 31]}
)
CLEAN = TABLE.to_csv(index=False)
FORMS = {
    "clean": CLEAN,
    "BIDS": TABLE.to_csv(index=False, sep="\t", na_rep="n/a"),
    "continental": TABLE.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "bare identifiers": CLEAN.replace("sub-", ""),
    "identifiers as numbers": CLEAN.replace("sub-0", "").replace("sub-", ""),
    "identifiers as floats": TABLE.assign(participant_id=[1.0, 2.0, 10.0]).to_csv(index=False),
    "typed header": CLEAN.replace("participant_id", "Participant ID"),
    "padding, BOM and CRLF": CLEAN.replace(",", " , ").replace("\n", "\r\n").encode("utf-8-sig"),
    "title and empty rows": "Our study, 2020\n,,\n" + CLEAN + ",,\n",
    "row index": TABLE.to_csv(),
    "sentinel": TABLE.to_csv(index=False, na_rep="-9999"),
    "a row twice": CLEAN + CLEAN.splitlines()[1],
}


@pytest.fixture
def store(tmp_path, rng):
    for subject in ("01", "02", "10"):
        write_scan(tmp_path / "files" / f"sub-{subject}_ses-1_timeseries.tsv", walk(rng, 20))
    cd.ingest(tmp_path / "store", tmp_path / "files")
    return tmp_path / "store"


def columns(store, *names):
    return [[scan[name] for scan in cd.info(store)["scans"]] for name in names]


@pytest.mark.parametrize("form", [*FORMS, "workbook"])
def test_an_ordinary_table_gives_the_clean_tables_columns(form, store, tmp_path):
    path = tmp_path / ("table.xlsx" if form == "workbook" else "table.csv")
    if form == "workbook":
        TABLE.assign(participant_id=[1, 2, 10]).to_excel(path, index=False, startrow=2)
    else:
        path.write_bytes(FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode())
    assert cd.ingest(store, participants=path).notes == []
    assert columns(store, "group", "age") == [["Contrôle", "None", None], [20.5, None, 31]]


def test_what_is_unmatched_is_reported_on_both_sides(store, tmp_path):
    (tmp_path / "table.csv").write_text(CLEAN.replace("sub-10", "sub-11"))
    first, second = cd.ingest(store, participants=tmp_path / "table.csv").notes
    assert first.endswith("no row in the participants table: 10")
    assert second.endswith("have no scan: sub-11")


def test_likely_slips_are_reported():
    group, age = doubts(
        {"group": ["patient", "Patient", "control"], "age": ["20", "31", "45", "about 50"], "sex": ["F", "M"]}
    )
    assert "'Patient' and 'patient'" in group
    assert "'about 50'" in age


def test_ambiguous_identifiers_are_not_matched():
    assert match_identifiers(["01", "001", "2", "3"], ["1", "2", "02", "sub-003"]) == {"2": "2", "3": "sub-003"}


def test_rows_by_session_and_later_tables(store, tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    (tmp_path / "b.csv").write_text("id,session,age,run\n1,ses-01,40,x\n1,ses-02,41,y\n")
    cd.ingest(store, participants=tmp_path / "a.csv")
    cd.ingest(store, participants=tmp_path / "b.csv", participant_column="id")
    assert columns(store, "age", "participant_run") == [[40, None, 31], ["x", None, None]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "sub-01,other,3\n", "lines 2 and 5"),
        (CLEAN.replace("participant_id", "SUB"), "--participant-column"),
        (CLEAN + "sub-03,a,1,2\n", "line 5 has 4 cells"),
        ("", "empty"),
    ],
)
def test_a_bad_table_is_refused(content, message, store, tmp_path):
    (tmp_path / "table.csv").write_text(content)
    with pytest.raises(UsageError, match=message):
        cd.ingest(store, participants=tmp_path / "table.csv")
