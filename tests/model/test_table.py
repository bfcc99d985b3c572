import re

from hypothesis import given
from hypothesis import strategies as st

from cyclicdask.model.table import ScanTable, natural_order


@given(st.lists(st.text("ab-/019", max_size=6)) | st.lists(st.from_regex("s[019]{2}/[019]", fullmatch=True)))
def test_numbers_within_text_sort_by_value(texts):
    def parts(text):
        return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", text))], text

    assert [texts[i] for i in natural_order(texts)] == sorted(texts, key=parts)


@given(st.lists(st.sampled_from(["s2", "s10", "x", None]), min_size=4, max_size=9), st.lists(st.integers(0, 3)))
def test_some_rows_have_their_own_levels(cells, rows):
    table = ScanTable(list(map(str, range(len(cells)))), {"site": cells})
    expected = table.take(rows).levels("site")
    table.levels("site")
    levels, codes = table.take(rows).levels("site")
    assert (levels, codes.tolist()) == (expected[0], expected[1].tolist())
