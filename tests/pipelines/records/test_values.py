"""Text becomes exactly the value that it spells, or nothing."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.records.opening import connected
from pipelines.plane.records.values import NATIVE, Spelling, typed
from pipelines.plane.stopping import StopSignal
from pipelines.spec.column_types import parse_type

POINT, COMMA = Spelling(".", "month"), Spelling(",", "day")
NOON, DAY = datetime.fromisoformat("2026-03-04 12:00"), date(2026, 3, 4)
LONG = "12345678901234567890.123456789012345678"
CASES = [
    ("integer", POINT, {"007": 7, " +1,234 ": 1234, "12,34,567": 1234567, "(5)": -5, "5-": -5, "2.00": 2}),
    ("integer", POINT, dict.fromkeys(["1.5", "0x1F", "1_0", "1.23457E+11", "1,23", "9" * 19, "", "(5)-"])),
    ("integer", NATIVE, {"1e3": 1000, "15e-1": None, "9007199254740993.0": 9007199254740993}),
    ("decimal(5,2)", POINT, {"1.5": Decimal("1.5"), "1.2300": Decimal("1.23"), "12e-2": Decimal("0.12")}),
    ("decimal(5,2)", POINT, dict.fromkeys(["1.234", "1000", "1e-3", "1e999", "$1", "nan", "1,5"])),
    ("decimal(9,2)", COMMA, {"1.234": 1234, "1 234,5": Decimal("1234.5"), "1.5": None, "0,001": None}),
    ("decimal(38,18)", POINT, {LONG: Decimal(LONG), LONG + "1": None}),
    ("decimal(2,2)", POINT, {"0.5": Decimal("0.5"), "-.25": Decimal("-0.25"), "1": None}),
    ("double", POINT, {"0.1": 0.1, "1e300": 1e300, "9007199254740992": 2.0**53, "-inf": float("-inf")}),
    ("double", POINT, dict.fromkeys(["9007199254740993", "9007199254740993.0", "1e999", "1e-999"])),
    ("boolean", POINT, {"TRUE": True, " no ": False, "1": True, "2": None}),
    (
        "date",
        COMMA,
        dict.fromkeys(["2026/3/4", "20260304", "4.3.2026", "4-Mar-2026", "2026-03-04 00:00"], DAY),
    ),
    ("date", COMMA, dict.fromkeys(["2026-03-04 10:00", "2026-02-30", "04-03-26", "infinity", "46085"])),
    ("date", COMMA, dict.fromkeys(["2026-03-1O", " 026-03-04", "-026-03-04", "2026-03-03T23:00:00-01:00"])),
    ("date", COMMA, dict.fromkeys(["2026-03-04T00:00:00+01:00", "2026-03-04 00:00 -0800"], DAY)),
    (
        "date",
        Spelling(date_format="%d.%m.%Y %H:%M %z"),
        {"04.03.2026 00:00 +01": DAY, "03.03.2026 23:00 -01": None},
    ),
    ("timestamp", POINT, dict.fromkeys([" 026-03-04 12:00:00", "2026-03-04 12:00:1O"])),
    ("date", Spelling(date_format="%d/%m/%y"), {"04/03/26": DAY, "2026-03-04": DAY, "03/25/26": None}),
    ("date", Spelling(date_format="%Y-%d-%m"), {"2026-04-03": DAY}),
    (
        "timestamp",
        POINT,
        dict.fromkeys(["3/4/2026 12:00 PM", "2026-03-04T14:00+02:00", "2026-03-04 12:00"], NOON),
    ),
    ("timestamp", POINT, dict.fromkeys(["2026-03-04 12:00:00.1234567", "2026-03-04 12:00:00 or so"])),
    (
        "timestamptz",
        POINT,
        dict.fromkeys(["2026-03-04T12:00:00Z", "2026-03-04 07:00:00 -0500"], NOON.replace(tzinfo=UTC)),
    ),
]


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    with connected(tmp_path_factory.mktemp("values"), StopSignal()) as connection:
        yield connection


@pytest.mark.parametrize(("kind", "spelling", "expected"), CASES)
def test_text_is_read_exactly_or_not_at_all(connection, kind, spelling, expected):
    texts = f"unnest([{', '.join(map(literal, expected))}]) AS texts(text)"
    rows = connection.execute(f"SELECT text, {typed('text', parse_type(kind), spelling)} FROM {texts}")
    assert dict(rows.fetchall()) == expected
