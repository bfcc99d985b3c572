from cyclicdask.model.table import ScanTable, natural_key


def test_numbers_within_text_sort_by_value():
    texts = ["", "7", "10", "s", "s01/2", "s1/2", "s1/10", "s2", "s10", "s10a", "s-1", "t"]
    assert sorted(set(texts), key=natural_key) == texts


def test_some_rows_have_their_own_levels():
    table = ScanTable(list("abcde"), {"site": ["x", "s10", None, "s2", "s10"]})
    levels, codes = table.take([4, 2, 3, 1]).levels("site")
    assert levels == ("s2", "s10")
    assert codes.tolist() == [1, -1, 0, 1]
