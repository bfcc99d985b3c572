from decimal import Decimal

import numpy as np
import pytest

from cyclicdask.readers.cells import EMPTY, MISSING, NUMBER, TEXT, split_cells
from cyclicdask.readers.text_grid import read_grid


def cells(line, delimiter=",", point="."):
    return split_cells(np.frombuffer(line.encode(), np.uint8), ord(delimiter), ord(point))[:2]


@pytest.mark.parametrize("spelling", ["%r", "%.18e", "%.3f", "%.8g", "%.25f", "%+.16E", "%.0f"])
def test_numbers_are_rounded_as_python_rounds_them(spelling, rng):
    values = rng.normal(size=30_000) * 10.0 ** rng.integers(-70, 70, 30_000)
    values[::2] = rng.normal(size=15_000)
    texts = np.array([spelling % value for value in values.tolist()]).reshape(-1, 10)
    assert (read_grid("\n".join(map(",".join, texts)).encode()).values == np.vectorize(float)(texts)).all()


def test_ties_and_extremes():
    texts = [
        "9007199254740993",
        "9007199254740993.0001",
        "1e23",
        "5e-324",
        "1.7976931348623157e308",
        "0e999",
        "18446744073709551617",
    ]
    assert read_grid(",".join(texts).encode()).values[0].tolist() == list(map(float, texts))


def test_kinds():
    _, kinds = cells('1, 2 ,"3",,n/a,NaN,NA,x,1e,1.2.3,-,"a,b",4 5,""')
    assert kinds.tolist() == [NUMBER] * 3 + [EMPTY] + [MISSING] * 3 + [TEXT] * 6 + [EMPTY]


def test_a_decimal_comma_among_commas_needs_quotes():
    assert cells('"1,5",2,"-,25"', point=",")[0].tolist() == [1.5, 2, -0.25]


def test_any_bytes_are_split_within_bounds(rng):
    for delimiter in (0, ord(","), ord("\t")):
        for _ in range(300):
            text = bytes(rng.choice(list(b'01.,e-"n \t\n\x01\xff'), rng.integers(200)).tolist()) + b"\n"
            values, _, starts, _ = split_cells(np.frombuffer(text, np.uint8), delimiter, ord("."))
            assert starts[-1].tolist() == [len(values), len(text)]


@pytest.mark.parametrize("point", ".,")
def test_a_cell_is_a_number_only_if_python_reads_the_same(point, rng):
    pieces = ["", "", "0", "7", "00", "123456", "9" * 17, "0" * 31, point, point, "e", "E", "-", "+"]
    texts = ["".join(rng.choice(pieces, rng.integers(1, 7))) for _ in range(20_000)]
    values, kinds = cells(";".join(texts), ";", point)
    numbers = np.flatnonzero(kinds == NUMBER)
    assert len(numbers) > 3000
    assert values[numbers].tobytes() == np.array([float(texts[i].replace(",", ".")) for i in numbers]).tobytes()


def test_numbers_beside_a_tie_are_rounded_as_python_rounds_them(rng):
    near = rng.uniform(1, 1000, 5000)
    ties = [(Decimal(low) + Decimal(high)) / 2 for low, high in zip(near, np.nextafter(near, np.inf), strict=True)]
    texts = [f"{tie:.{digits}e}" for tie in ties for digits in (16, 18, 21)]
    values, kinds = cells(",".join(texts))
    assert (kinds == NUMBER).all()
    assert values.tolist() == list(map(float, texts))
