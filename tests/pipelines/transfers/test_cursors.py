import pytest

from pipelines.plane import lakehouse
from pipelines.plane.orders import Lease
from pipelines.plane.transfers.increments import MOST_REMEMBERED_ROWS

only_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


@pytest.fixture
def add(db):
    db.run(f"CREATE TABLE t (id int, at {'datetime(6)' if db.kind == 'mysql' else 'timestamp'})")

    def insert(*rows):
        times = [(key, "NULL" if at is None else f"'2026-03-08 12:00:00.00000{at}'") for key, at in rows]
        db.run(f"INSERT INTO t (id, at) VALUES {', '.join(f'({key}, {at})' for key, at in times)}")

    return insert


def ids(lake):
    return [row[0] for row in lake.rows()]


def test_an_append_takes_each_row_once_with_late_ties_twins_and_null_cursors(lake, extract, add):
    add((1, 1), (2, 2), (3, None))
    extract("append", cursor="at")
    add((2, 2), (4, 2), (5, None))
    tied = extract("append", cursor="at")
    add((6, 2), (7, 3))
    later = extract("append", cursor="AT")
    nothing = extract("append", cursor="at")

    assert ids(lake) == [1, 2, 2, 3, 4, 5, 6, 7]
    assert [each.receipt.rows for each in (tied, later, nothing)] == [3, 2, 0]
    assert nothing.receipt.commit_id == ""


@pytest.mark.parametrize(
    ("db", "kind", "first", "later"),
    [
        ("postgres", "bigint", "(1, 9), (2, 10)", "(3, 11)"),
        (
            "postgres",
            "timestamptz",
            "(1, '2026-01-01 11:00+02'), (2, '2026-01-01 10:00Z')",
            "(3, '2026-01-01 10:00Z')",
        ),
        ("mysql", "bigint unsigned", f"(1, 9), (2, {2**64 - 3})", f"(3, {2**64 - 2})"),
        ("mysql", "varchar(9) COLLATE utf8mb4_unicode_ci", "(1, 'a'), (2, 'B')", "(3, 'b')"),
        ("sqlite", "text COLLATE nocase", "(1, 'a'), (2, 'B')", "(3, 'b')"),
    ],
    indirect=["db"],
)
def test_the_source_decides_how_cursor_values_compare(db, lake, extract, kind, first, later):
    db.run(f"CREATE TABLE t (id int, at {kind})", f"INSERT INTO t VALUES {first}")
    extract("append", cursor="at")
    db.run(f"INSERT INTO t VALUES {later}")
    extract("append", cursor="at")
    extract("append", cursor="at")

    assert ids(lake) == [1, 2, 3]


@only_sqlite
def test_a_merge_follows_changes_and_reads_everything_again_from_another_source(db, lake, extract, add):
    add((1, 1), (2, 2), (3, 2))
    extract("merge", key=["id"], cursor="at", query="SELECT * FROM t WHERE id > 1")
    db.run("UPDATE t SET at = '2027-01-01' WHERE id = 2")
    changed = extract("merge", key=["id"], cursor="at", query="SELECT * FROM t WHERE id > 1")
    widened = extract("merge", key=["id"], cursor="at")

    assert (changed.receipt.rows, widened.receipt.rows) == (1, 3)
    assert ids(lake) == [1, 2, 3]


@only_sqlite
def test_an_append_goes_on_from_a_changed_source_only_if_it_has_the_last_rows(db, lake, extract, add):
    add((1, 1), (2, 2))
    extract("append", cursor="at")
    add((3, 3))
    db.run("CREATE TABLE other AS SELECT id + 10 AS id, at FROM t", "CREATE TABLE moved AS SELECT * FROM t")

    other, other_cursor = extract("append", cursor="at", table="other"), extract("append", cursor="id")
    extract("append", cursor="at", table="moved")

    assert other.error_class == other_cursor.error_class == "cursor_changed"
    assert "headrace table reset gold.t" in other.message
    assert ids(lake) == [1, 2, 3]


@only_sqlite
def test_a_new_source_column_does_not_make_the_last_rows_new(db, lake, extract, add):
    lake.declare({"id": "integer", "at": "timestamp", "note": "string"})
    add((1, 1))
    extract("append", cursor="at")
    db.run("ALTER TABLE t ADD note text DEFAULT 'x'")
    add((2, 1))
    extract("append", cursor="at")

    assert ids(lake) == [1, 2]


@only_sqlite
def test_past_the_ties_that_are_remembered_an_append_refuses_to_guess_and_a_merge_reads_again(
    lake, extract, add
):
    add(*((key, 1) for key in range(MOST_REMEMBERED_ROWS + 1)))
    extract("append", cursor="at")
    assert extract("append", cursor="at").receipt.rows == 0
    add((-1, 1))

    assert extract("append", cursor="at").error_class == "cursor_ambiguous"
    extract("merge", key=["id"], cursor="at")
    assert ids(lake) == list(range(-1, MOST_REMEMBERED_ROWS + 1))


@only_sqlite
def test_the_cursor_stays_for_a_blocked_write_and_passes_quarantined_rows(lake, extract, add):
    checked = {"checks": [{"name": "known", "type": "not_null", "columns": ["id"]}]}
    setting_aside = {"on_quality_failure": "publish_passing_quarantine_failing"}
    add((1, 1), ("NULL", 2))

    assert extract("append", cursor="at", asset=checked).error_class == "check_failed"
    for _ in range(2):
        extract("append", cursor="at", asset=checked, order=setting_aside)

    assert ids(lake) == [1]
    assert len(lake.rows("gold._quarantine_t")) == 1


@only_sqlite
@pytest.mark.parametrize("table_format", ["iceberg", "ducklake"])
def test_a_reset_table_is_filled_from_the_start(lake, extract, add, table_format):
    add((1, 1), (2, 2))
    extract("append", cursor="at", order={"format": table_format})
    lakehouse.reset(lake.lake, "gold.t", None)
    extract("append", cursor="at", order={"format": table_format})

    assert ids(lake) == [1, 2]


@only_sqlite
def test_an_extract_that_another_overtakes_reads_again(db, lake, add, second_runner):
    def order():
        plan = {"connection": "db", "table": "t", "cursor": "at"}
        return lake.order("", "append", asset={"extract": plan}, surroundings=db.surroundings())

    rivals = [order()]

    def let_the_rival_commit(markers):
        if rivals:
            lake.execute(rivals.pop(), runner=second_runner)
            add((2, 2))
        return Lease(held=True)

    add((1, 1))
    lake.execute(order(), confirm_lease=let_the_rival_commit)

    assert ids(lake) == [1, 2]


@only_sqlite
def test_a_cursor_of_numbers_and_text_is_refused(db, lake, extract, add):
    lake.declare({"id": "integer", "at": "string"})
    add((1, 1))
    db.run("INSERT INTO t VALUES (2, 1772971200)")

    assert "has both numbers and text" in extract("append", cursor="at").message
