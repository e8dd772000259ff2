"""What a script gives becomes one file, with no value changed or dropped."""

import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from pipelines.plane.steps import batching
from pipelines.plane.steps.context import Refused
from pipelines.plane.steps.spooling import Spool

NOON = datetime.fromisoformat("2026-03-08T12:00")


@pytest.fixture
def spooled(tmp_path):
    def spool_up(result):
        spool = Spool(tmp_path / "output.parquet")
        for batch in batching.batches_of(result, ["prices"]):
            spool.add(batch)
        if spool.finish():
            return parquet.read_table(tmp_path / "output.parquet").to_pylist(maps_as_pydicts="strict")
        return []

    return spool_up


@pytest.fixture(params=[1, 100], ids=["across batches", "in one batch"])
def batch_rows(request, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_ROWS", request.param)


def test_values_of_different_types_that_one_type_can_hold_are_all_kept(spooled, batch_rows):
    columns = {
        "late_text": [None, "a", None],
        "number": [1, 1.5, np.int32(2)],
        "money": [1000, Decimal("1.25"), Decimal("123456.5")],
        "third": [1, Decimal(1) / 3, 2],
        "items": [[], [None], [1, 2.5]],
        "instant": [NOON.replace(tzinfo=UTC), NOON.replace(tzinfo=timezone(timedelta(hours=2))), pd.NaT],
        "prices": [{}, {"a": 1}, {"b": 1.5}],
        "nested": [None, {"a": None, "b": [{"c": 1}]}, {"b": [{"c": 0.5}], "a": "x"}],
        "nothing": [None, None, None],
    }
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    assert spooled(rows) == [*rows[:2], rows[2] | {"instant": None}]
    assert spooled([{"a": {}}, {"a": {"x": 1}}, {"b": 2, "a": {"y": "z"}}]) == [
        {"a": {"x": None, "y": None}, "b": None},
        {"a": {"x": 1, "y": None}, "b": None},
        {"a": {"x": None, "y": "z"}, "b": 2},
    ]


@pytest.mark.parametrize(
    "values",
    [
        [1, "1"],
        [1.5, True],
        [2**53 + 1, 0.5],
        [0.5, 2**53 + 1],
        [2**64],
        [Decimal("0.1"), 0.1],
        [Decimal("0." + "1" * 30), Decimal(10**20)],
        [Decimal("NaN")],
        [date(2026, 3, 8), NOON],
        [NOON, NOON.replace(tzinfo=UTC)],
        [pd.Timestamp("2026-03-08 12:00:00.000000001")],
        [np.datetime64("2026-03-08T12:00:00.000000001")],
        [time(12, tzinfo=UTC)],
        ["a", b"a"],
        [[1], [True]],
        [{"a": 1}, {"a": "b"}],
        [{1: 2}],
        [{}],
        [timedelta(days=1)],
        [{1, 2}],
        ["\ud800"],
    ],
    ids=ascii,
)
def test_values_that_would_change_are_refused_with_their_column(spooled, batch_rows, values):
    with pytest.raises(Refused, match="The column amount") as refusal:
        spooled([{"amount": value} for value in values])
    assert refusal.value.error_class == "bad_value"


def test_random_rows_in_random_batches_come_back_equal(spooled):
    chance = random.Random(5)
    choices = {
        "a": [None, 1, 2.5],
        "b": [None, "x", ""],
        "c": [None, [], [1], [0.5]],
        "d": [7, Decimal("0.25")],
    }
    for _ in range(40):
        rows = [
            {
                name: chance.choice(choices[name])
                for name in chance.sample(list(choices), chance.randint(1, 4))
            }
            for _ in range(8)
        ]
        names = {name for row in rows for name in row}
        pieces = [chance.choice([row, [row], pa.Table.from_pylist([row])]) for row in rows]
        assert spooled(iter(pieces)) == [dict.fromkeys(names) | row for row in rows]


def test_every_kind_of_result_keeps_its_order_and_a_reused_dict_its_values(spooled):
    class Foreign:
        """As polars and DuckDB offer their data."""

        def __arrow_c_stream__(self, requested_schema=None):
            text = pa.DictionaryArray.from_arrays([0], pa.array(["v"], pa.string_view()))
            return pa.table({"n": pa.array([5], pa.uint8()), "t": text}).__arrow_c_stream__()

    def run():
        row = {"l": []}
        for row["n"] in (1, 2):
            row["l"].append(0)
            yield row
        yield None
        yield pd.DataFrame({"n": [], "t": []})  # whose columns default to floats
        yield pd.DataFrame({"n": [9, 3, 9], "t": pd.Categorical(list("abc"))}).query("n == 3")
        yield pd.DataFrame({"t": [None]}, index=pd.RangeIndex(4, 5, name="n"))
        yield Foreign()
        yield pa.record_batch({"n": [6]})

    assert [tuple(row.values()) for row in spooled(run())] == [
        *(([0], 1, None), ([0, 0], 2, None), (None, 3, "b")),
        *((None, 4, None), (None, 5, "v"), (None, 6, None)),
    ]


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("text", "type str"),
        ([(1, 2)], "type int"),
        ({}, "empty dict"),
        (pd.Series([1]), "one column"),
        (pa.array([1]), "one column"),
        ([{"id": 1}, pa.table({"ID": [2]})], "both id and ID"),
        (pd.DataFrame([[1]]), "has 0 for a name"),
        (pd.DataFrame({"n": [1]}, index=["a"]), "index holds values"),
        (pd.DataFrame({"at": [date(2026, 3, 8), NOON]}), "column at has both"),
        (pa.table({"at": pa.array([1], pa.timestamp("ns", "UTC"))}), "column at has a value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_rows_is_refused(spooled, result, words):
    with pytest.raises(Refused, match=words):
        spooled(result)
