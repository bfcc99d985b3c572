from decimal import Decimal

import numpy as np
import pytest

from cyclicdask.errors import ReadError
from cyclicdask.readers import text_grid
from cyclicdask.readers.plain_text import number
from cyclicdask.readers.tables import read_table, typed
from cyclicdask.readers.text_grid import read_grid, read_numbers


@pytest.fixture
def pandas_alone(monkeypatch):
    """Fail if a cell is left to Python, so that the test is one of pandas' rounding."""
    monkeypatch.setattr(text_grid, "number", None)


@pytest.mark.parametrize("spelling", ["%r", "%.18e", "%.3f", "%.8g", "%.25f", "%+.16E", "%.0f"])
@pytest.mark.parametrize("point", ".,")
def test_numbers_are_rounded_as_python_rounds_them(spelling, point, rng, pandas_alone):
    values = rng.normal(size=30_000) * 10.0 ** rng.integers(-70, 70, 30_000)
    values[::2] = rng.normal(size=15_000)
    texts = np.array([spelling % value for value in values.tolist()]).reshape(-1, 10)
    text = "\n".join(map(";".join, texts)).replace(".", point)
    np.testing.assert_array_equal(read_grid(text).values, np.vectorize(float)(texts))


def test_ties_and_extremes(rng, pandas_alone):
    texts = ["9007199254740993", "9007199254740993.0001", "1e23", "5e-324", "1.7976931348623157e308"]
    texts += ["18446744073709551617"]
    near = rng.uniform(1, 1000, 5000)
    ties = [(Decimal(low) + Decimal(high)) / 2 for low, high in zip(near, np.nextafter(near, np.inf), strict=True)]
    texts += [f"{tie:.{digits}e}" for tie in ties for digits in (16, 18, 21)]
    assert read_grid(",".join(texts)).values[0].tolist() == list(map(float, texts))


def test_numbers_missing_values_and_words_are_told_apart():
    row = '1, 2 ,"3",1D2,-inf,,n/a, NaN ,NA,#REF!,-,"",x,1e,1.2.3,"a,b",4 5,1_0,True'
    plain = ",".join(["0.5"] * 19)
    grid = read_grid(f"{plain}\n{row}\n{plain}\n")
    np.testing.assert_array_equal(grid.values[1], [1, 2, 3, 100, -np.inf, *[np.nan] * 14])
    words = [grid.cells(column)[row] for row, column in np.argwhere(grid.words)]
    assert words == ["x", "1e", "1.2.3", "a,b", "4 5", "1_0", "True"]


@pytest.mark.parametrize("point", ".,")
def test_a_cell_is_a_number_only_if_python_reads_the_same(point, rng):
    pieces = ["", "", "0", "7", "00", "123456", "9" * 17, "0" * 31, point, point, "e", "E", "-", "+"]
    for cell in {"".join(rng.choice(pieces, rng.integers(1, 6))) for _ in range(1000)}:
        grid = read_grid(f"1{point}5;2{point}5\n3{point}5;{cell}\n")
        try:
            expected = float(cell.replace(",", "."))
        except ValueError:
            expected = np.nan
        np.testing.assert_array_equal(grid.values[1, 1], expected, cell)


@pytest.mark.parametrize(
    ("cell", "point", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("-1\N{NARROW NO-BREAK SPACE}234,5", ",", -1234.5),
        ("1'234", ".", 1234),
        ("1,234", ".", None),
        ("1.5", ",", None),
        ("nan", ".", None),
    ],
)
def test_thousands_are_read_only_where_they_are_certain(cell, point, value):
    assert number(cell, point) == value


def test_a_column_whose_commas_could_mark_thousands_stays_text():
    assert typed(["950", "1,001", None]) == ["950", "1,001", None]
    assert typed(["0,950", "1,001", None]) == [0.95, 1.001, None]
    assert typed(["950", "1,001.5"]) == [950, 1001.5]


def test_an_accent_has_one_spelling_in_a_table(tmp_path):
    (tmp_path / "a.csv").write_text("id,site\n1,Zu\u0308rich\n2,Z\u00fcrich\n", encoding="utf-8")
    assert read_table(tmp_path / "a.csv", ["id"]).columns["site"] == ["Zürich", "Zürich"]


def test_a_long_table_is_read_in_batches_without_losing_its_place(rng, monkeypatch):
    monkeypatch.setattr(text_grid, "_BATCH", 30)
    x = rng.normal(size=(95, 2))
    lines = [f"{a!r},{'late' if i == 47 else ''},{b!r},w{i}" for i, (a, b) in enumerate(x.tolist())]
    grid = read_grid("\n".join(["a,note,b,word", *lines]))
    np.testing.assert_array_equal(grid.values[:, [0, 2]], x)
    assert np.argwhere(grid.words[:, :3]).tolist() == [[47, 1]]
    assert grid.words[:, 3].all()


def test_a_table_of_numbers_is_refused_for_a_word(tmp_path):
    (tmp_path / "a.tsv").write_text("a\tb\n1\tn/a\n3\t4\n")
    values, names = read_numbers(tmp_path / "a.tsv")
    np.testing.assert_array_equal(values, [[1, np.nan], [3, 4]])
    assert names == ["a", "b"]
    (tmp_path / "a.tsv").write_text("a\tb\n1\t2\n3\toops\n")
    with pytest.raises(ReadError, match="line 3, cell 2, holds 'oops'"):
        read_numbers(tmp_path / "a.tsv")
