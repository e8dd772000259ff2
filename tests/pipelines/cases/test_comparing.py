from decimal import Decimal

import pytest

from pipelines.cases.comparing import compare


@pytest.mark.parametrize(
    ("expected", "actual", "tolerance", "agree"),
    [
        ([1, 2], [2, 1], None, True),
        ([1, 1], [1], None, False),
        ([1, 1, 2], [1, 2, 2], None, False),
        ([], [None], None, False),
        ([None], [""], None, False),
        ([Decimal("1.5")], [Decimal("1.50")], None, True),
        ([Decimal("1000000000000.01")], [Decimal("1000000000000.02")], 1, False),
        ([0.3, [0.3], float("nan")], [0.1 + 0.2, [0.1 + 0.2], float("nan")], None, True),
        ([0.3], [0.3000001], None, False),
        ([1.1, 1.0], [1.1, 1.2], 0.11, True),
        ([{"a": 1, "b": 2}], [{"b": 2, "a": 1}], None, True),
        ([[1, 2]], [[2, 1]], None, False),
    ],
)
def test_rows_agree_as_multisets_and_only_doubles_have_a_tolerance(expected, actual, tolerance, agree):
    difference = compare(["v"], [(v,) for v in expected], [(v,) for v in actual], tolerance=tolerance)
    assert (difference is None) == agree


def test_rows_pair_up_by_their_key_where_there_is_one():
    expected, actual = [(1, "a", "x"), (2, "b", "y")], [(1, "b", "y"), (3, "a", "x")]

    def sorts(**key):
        return [(row.sort, row.values[0], row.found) for row in compare("kvw", expected, actual, **key).rows]

    assert sorts() == [("changed", 1, {0: 3}), ("changed", 2, {0: 1})]
    assert sorts(key=["k"]) == [("changed", 1, {1: "b", 2: "y"}), ("missing", 2, {}), ("unexpected", 3, {})]
