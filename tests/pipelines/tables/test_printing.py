import csv
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from console.errors import InvalidArgument
from console.spreadsheets import inert
from pipelines.tables import printing


def printed(write, columns, *rows, **options):
    stream = io.StringIO()
    write(columns, rows, stream, **options)
    return stream.getvalue()


def test_json_spells_as_strings_what_it_would_round_or_has_no_type_for():
    values = [
        Decimal("0.10"),
        date(2026, 7, 1),
        datetime(2026, 7, 1, tzinfo=UTC),
        float("nan"),
        b"\xff",
        None,
    ]
    assert json.loads(printed(printing.write_json, ["a", "n"], [values, 2**62])) == [
        {"a": ["0.10", "2026-07-01", "2026-07-01T00:00:00+00:00", "nan", "/w==", None], "n": 2**62}
    ]
    assert json.loads(printed(printing.write_json, ["a"])) == []


def test_json_refuses_two_columns_of_one_name_rather_than_drop_one():
    with pytest.raises(InvalidArgument, match="named n"):
        printed(printing.write_json, ["n", "n"], [1, 2])


def test_csv_keeps_text_from_running_as_a_formula_and_leaves_numbers_alone():
    text = printed(printing.write_csv, ["=a", "b", "c", "d"], ["=1+1", -5, "-5", 'two\n"lines"'], text=inert)
    assert list(csv.reader(io.StringIO(text))) == [
        ["'=a", "b", "c", "d"],
        ["'=1+1", "-5", "-5", 'two\n"lines"'],
    ]


def test_a_table_lines_up_and_cannot_drive_the_terminal():
    assert printed(printing.write_table, ["name", "n"], ["東京", 5], ["\x1b[2J\n", None]).splitlines() == [
        "name          n",
        "---------  ----",
        "東京          5",
        "\\x1b[2J\\n  NULL",
        "(2 rows)",
    ]
