import json
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest
from pyarrow import parquet

from pipelines.plane.orders import Lease, PartitionOrder
from pipelines.spec.plans import Surroundings, VolumePlan

EVERY_TYPE = r"""
    SELECT 9007199254740993 AS id, '=1+1 é🚲' AS "a %s name", '' AS empty, NULL::VARCHAR AS nothing,
        true AS yes, 0.30000000000000004::DOUBLE AS sum, 12345678901234567890.123::DECIMAL(30,3) AS wide,
        1.50 AS price, DATE '2026-03-08' AS day, TIMESTAMP '2026-03-08 12:00:00.123456' AS clock,
        TIMESTAMPTZ '2026-03-08 13:00:00+01' AS instant, '\x00\xFF'::BLOB AS bytes,
        [{n: 'nan'::DOUBLE, m: MAP {1: 1.5}}] AS nested
"""
NESTED = [{"n": "NaN", "m": {"1": "1.5"}}]


def day(number):
    start, end = (datetime.fromisoformat(f"2026-03-{each:02}") for each in (number, number + 1))
    return PartitionOrder(key=str(start.date()), column="day", start=start, end=end)


@pytest.fixture
def to_file(lake):
    def export(file_format, name="gold.t", **fields):
        plan = {"volume": "gold.out.box", "format": file_format}
        around = Surroundings(volumes={"gold.out.box": VolumePlan()})
        lake.write("", asset={"export": plan}, surroundings=around, is_export=True, **fields)
        return lake.folder / f"volumes/gold/out/box/{name}.{file_format}"

    return export


@pytest.fixture
def order(lake, db):
    plan = {"export": {"connection": "db", "table": "report"}}
    return lambda **fields: lake.order(
        "", asset=plan, surroundings=db.surroundings(), is_export=True, **fields
    )


def test_each_file_format_keeps_every_value(lake, to_file):
    lake.write(EVERY_TYPE)
    texts = ["2026-03-08T12:00:00.123456", "2026-03-08T12:00:00Z", "AP8="]
    wide = "12345678901234567890.123"
    in_json = [
        9007199254740993,
        "=1+1 é🚲",
        "",
        None,
        True,
        0.1 + 0.2,
        wide,
        "1.50",
        "2026-03-08",
        *texts,
        NESTED,
    ]

    assert to_file("csv").read_text().splitlines() == [
        ",".join(lake.columns()),
        f'9007199254740993,=1+1 é🚲,"",,true,0.30000000000000004,{wide},1.50,2026-03-08,{",".join(texts)},'
        '"[{""n"":""NaN"",""m"":{""1"":""1.5""}}]"',
    ]
    assert json.loads(to_file("json").read_text()) == [dict(zip(lake.columns(), in_json, strict=True))]
    assert list(json.loads(to_file("jsonl").read_text()).values()) == in_json
    assert parquet.read_table(to_file("parquet"))["wide"].to_pylist() == [Decimal(wide)]
    _, cells = openpyxl.load_workbook(to_file("xlsx")).active.rows
    assert [cell.value or None for cell in cells[:-1]] == [
        *(
            "9007199254740993",
            "=1+1 é🚲",
            None,
            None,
            True,
            0.1 + 0.2,
            wide,
            1.5,
            day(8).start,
            *texts,
        )
    ]
    assert cells[1].data_type == "s"


def test_an_empty_table_replaces_the_earlier_file(lake, to_file):
    lake.write("SELECT 1 AS n")
    to_file("csv")
    lake.write("SELECT 1 AS n WHERE false")

    assert to_file("csv").read_text() == "n\n"
    assert json.loads(to_file("json").read_text()) == []


def test_a_partitions_run_delivers_a_file_of_only_its_rows(lake, to_file):
    lake.declare({"region": "string"}, partition_by=[{"column": "region"}])
    for key in ("eu", "../us"):
        lake.write(f"SELECT '{key}' AS region", partition=PartitionOrder(key=key))

    file = to_file("csv", "gold.t/%2E%2E%2Fus", partition=PartitionOrder(key="../us"))

    assert file.read_text() == "region\n../us\n"


def test_an_absent_table_is_created_with_every_value(lake, db, order):
    lake.write(EVERY_TYPE)

    outcomes = [lake.execute(order()) for _ in range(2)]

    assert [outcome.message for outcome in outcomes] == ["", ""]
    [row] = db.run("SELECT * FROM report")
    assert row[:6] == (9007199254740993, "=1+1 é🚲", "", None, True, 0.1 + 0.2)
    assert [str(value)[:26] for value in (row[6], *row[8:10])] == [
        *("12345678901234567890.123", "2026-03-08", "2026-03-08 12:00:00.123456")
    ]
    assert row[11] == b"\0\xff"
    assert (json.loads(row[12]) if isinstance(row[12], str) else row[12]) == NESTED


def test_readers_see_the_old_rows_until_the_commit_and_the_table_itself_stays(lake, db, order):
    db.run(
        "CREATE TABLE report (id int, note varchar(9) DEFAULT 'own')",
        "CREATE UNIQUE INDEX one ON report (id)",
    )
    db.run("INSERT INTO report (id) VALUES (1)")
    lake.write("SELECT range + 2 AS ID FROM range(2)")
    seen = []

    def look(markers):
        seen.append(db.run("SELECT id FROM report"))
        return Lease(held=len(seen) > 1)

    outcomes = [lake.execute(order(), confirm_lease=look) for _ in range(2)]
    lake.write("SELECT 7 AS id FROM range(2)")

    assert [outcome.error_class for outcome in outcomes] == ["lease_lost", ""]
    assert seen == [[(1,)], [(1,)]]
    assert lake.execute(order()).error_class == "database_error"
    assert db.run("SELECT * FROM report ORDER BY id") == [(2, "own"), (3, "own")]


def test_a_first_export_that_fails_leaves_no_table(lake, db, order):
    lake.write("SELECT 1 AS n")

    lake.execute(order(), confirm_lease=lambda markers: Lease(held=False))

    with pytest.raises(Exception, match=r"no such table|does ?n.t exist"):
        db.run("SELECT * FROM report")


CHANGED = {
    "postgres": {
        "numeric(9,1)": "1.25",
        "varchar(2)": "'ab  '",
        "real": "1 / 3",
        "date": "now()",
        "int": "'007'",
    },
    "mysql": {
        "int": "1.5",
        "datetime": "TIMESTAMP '2026-01-01 00:00:00.5'",
        "varchar(2)": "'abc'",
        "double": "'nan'::DOUBLE",
    },
    "sqlite": {"integer": "'007'", "numeric": "12345678901234567890.5", "real": "'nan'::DOUBLE"},
}


def test_a_value_that_the_database_would_change_fails_and_names_its_column(lake, db, order):
    for own_type, value in CHANGED[db.kind].items():
        db.run("DROP TABLE IF EXISTS report", f"CREATE TABLE report (fine bigint, narrow {own_type})")
        db.run("INSERT INTO report (fine) VALUES (1)")
        lake.write(f"SELECT 2 AS fine, {value} AS narrow")

        assert "narrow" in lake.execute(order()).message, own_type
        assert db.run("SELECT fine FROM report") == [(1,)]


def test_a_partitions_run_replaces_only_its_rows_in_the_database(lake, db, order):
    for number, amount in ((8, 1), (9, 2), (8, 3)):
        lake.write(
            f"SELECT TIMESTAMPTZ '{date(2026, 3, number)}' AS day, {amount} AS amount", partition=day(number)
        )
        assert lake.execute(order(partition=day(number))).receipt.rows == 1

    assert db.run("SELECT amount FROM report ORDER BY day") == [(3,), (2,)]


@pytest.mark.parametrize(
    ("db", "statements"),
    [
        ("mysql", ["ALTER TABLE report ENGINE MyISAM"]),
        *(
            (kind, ["CREATE TABLE notes (id int, FOREIGN KEY (id) REFERENCES report (id) ON DELETE CASCADE)"])
            for kind in ("postgres", "mysql")
        ),
    ],
    indirect=["db"],
)
def test_a_table_whose_rows_cannot_be_replaced_safely_is_refused(lake, db, order, statements):
    db.run("CREATE TABLE report (id int PRIMARY KEY)", *statements)
    lake.write("SELECT 1 AS id")

    assert lake.execute(order()).error_class == "bad_target"


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_table_written_during_its_export_is_delivered_again(lake, db, order, second_runner):
    lake.write("SELECT 1 AS n")
    writes = [lake.order("SELECT 2 AS n")]

    def write_meanwhile(markers):
        if writes:
            lake.execute(writes.pop(), runner=second_runner)
        return Lease(held=True)

    lake.execute(order(), confirm_lease=write_meanwhile)

    assert db.run("SELECT n FROM report") == [(2,)]
