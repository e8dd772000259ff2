"""What is particular to DuckLake. The contract suite, test_committing and test_evolution have the rest."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import psycopg
import pytest

from pipelines.plane import lakehouse, reading, retrying
from pipelines.plane.compaction import MOST_SMALL_FILES
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats import catalogs_in_use, open_catalog
from pipelines.plane.formats.contract import CatalogBusy, Conflict, Write
from pipelines.plane.formats.ducklake import postgresql as postgresql_catalog
from pipelines.plane.formats.ducklake import sqlite as sqlite_catalog
from pipelines.plane.formats.ducklake import table as ducklake_table
from pipelines.plane.formats.ducklake.commits import Transaction
from pipelines.plane.formats.ducklake.upkeep import GRACE_SECONDS
from pipelines.plane.orders import PartitionOrder
from pipelines.spec.plans import PartitionField
from tests.pipelines.ducklakes import attached
from tests.pipelines.lakes import Shop
from tests.pipelines.plane.test_iceberg import EVERY_TYPE, write_every_type

NOTHING = Write("late", "run", 0, (), replaces=True)


@pytest.fixture
def shop(tmp_path, plane_runner):
    return Shop(tmp_path / 'Ann\'s "home" [é]' / "p=1", plane_runner, format="ducklake")


def load(shop, name="gold.t"):
    return open_catalog(shop.lake, "ducklake").load(name)


def sweep(shop, seconds_later):
    later = time.time() + seconds_later
    return lakehouse.remove_unneeded_files(shop.lake, "gold.t", now=later, older_than=later - 600)


def test_plain_duckdb_sees_every_type_and_the_declaration(shop):
    name, table = "gold.my-schema.t", '"gold.my-schema".t'
    write_every_type(
        shop, name, description="Ann's.", sort_by=["n"], partition_by=[PartitionField(column="flag")]
    )
    assert lakehouse.differences(shop.lake, shop.declared[name]) == ()
    expected = [tuple(value for *_, value in (EVERY_TYPE | {"counts": [{"a": 1}]}).values())]
    with attached(shop) as outside:
        assert outside(f"FROM {table} WHERE n = -5 AND flag AND raw = '\\xFF' AND text > 'é'") == expected
        assert outside("SELECT comment FROM duckdb_tables() WHERE table_name = 't'") == [("Ann's.",)]
        before = reading.query(shop.lake, 'FROM gold."my-schema".t WHERE n = -5')
        outside(f"DELETE FROM {table} WHERE n IS NULL")
    assert not load(shop, name).scan().is_plain
    assert reading.query(shop.lake, 'FROM gold."my-schema".t') == before
    assert len(before.rows) == 1


def test_what_plain_duckdb_changes_is_respected_by_reads_and_merges(shop):
    receipt = shop.write("SELECT i AS n, 'old' AS note FROM range(40) t(i)", task="first").receipt
    changes = [
        ("INSERT INTO gold.t SELECT i, 'file' FROM range(100, 120) t(i)", True),
        ("INSERT INTO gold.t VALUES (200, 'inlined')", False),
        ("DELETE FROM gold.t WHERE n = 3", False),
        ("UPDATE gold.t SET note = 'updated' WHERE n BETWEEN 10 AND 30", False),
        ("ALTER TABLE gold.t ADD extra BIGINT DEFAULT 7", False),
        ("ALTER TABLE gold.t RENAME extra TO more", False),
        ("CHECKPOINT lake", True),
    ]
    with attached(shop) as outside:
        for number, (change, is_plain) in enumerate(changes):
            outside(change)
            rows = outside("FROM gold.t ORDER BY n")
            scan = load(shop).scan()
            assert (scan.is_plain, scan.rows) == (is_plain, len(rows)), change
            shop.write("FROM gold.t", name="gold.copy", format="iceberg")
            assert shop.rows("gold.copy") == rows, change
            shop.write(f"SELECT * REPLACE ('{number}' AS note) FROM gold.t WHERE n = 0", "merge", key=("n",))
            rows[0] = (0, str(number), *rows[0][2:])
            assert outside("FROM gold.t ORDER BY n") == rows, change
        assert lakehouse.settle(shop.lake, "gold.t", "first", "ducklake") == receipt

        outside("ALTER TABLE gold.t SET PARTITIONED BY (n)")
        assert "RESET PARTITIONED BY" in shop.attempt("SELECT 1 AS n", "append").message
        outside("ALTER TABLE gold.t ADD id UUID")
        assert "the column id of gold.t" in shop.attempt("SELECT 1 AS n", "append").message
    lakehouse.reset(shop.lake, "gold.t", shop.plan({"n": "integer"}))
    shop.write("SELECT 1 AS n", "append")
    assert shop.rows() == [(1,)]


def test_a_file_without_bounds_hides_no_rows_from_plain_duckdb(shop):
    for text in ("'a'", "repeat('é', 300)", "'b'"):
        shop.write(f"SELECT {text} AS text", "append")
    with attached(shop) as outside:
        assert outside("SELECT count(*) FROM gold.t WHERE text > 'c'") == [(1,)]


def test_a_column_can_be_added_then_filled_and_then_required(shop):
    shop.declare({"m": "integer"})
    shop.write("SELECT 0 AS m")
    shop.declare({"m": "integer", "n": "integer"})
    with pytest.raises(lakehouse.ChangeRefused, match="may hold NULL"):
        shop.declare({"m": "integer", "n": "integer!"})
    shop.write("SELECT 1 AS m, 1 AS n")
    shop.declare({"m": "integer!", "n": "integer!"})
    assert lakehouse.differences(shop.lake, shop.declared["gold.t"]) == ()
    assert shop.attempt("SELECT 1 AS m, NULL AS n").error_class == "null_in_required_column"
    with attached(shop) as outside:
        assert [may_be_null for _, _, may_be_null, *_ in outside("DESCRIBE gold.t")] == ["NO", "YES"]


@pytest.mark.parametrize(("other", "kept"), [("m", 1), ("rowid", 0)])
def test_a_column_may_have_the_name_of_one_of_ducklakes_own(shop, other, kept):
    for number in (1, 2):
        shop.write(f"SELECT {number} AS n, 'x' AS filename, 0 AS {other}", "append")
    before = set(load(shop).scan().file_urls)
    shop.write(f"SELECT 2 AS n, 'y' AS filename, 0 AS {other}", "merge", key=("n",))
    assert shop.rows() == [(1, "x", 0), (2, "y", 0)]
    assert len(before & set(load(shop).scan().file_urls)) == kept


def test_a_partitioned_snapshot_leaves_the_files_of_other_partitions(shop):
    def write(day, rows):
        bounds = {
            "start": datetime.fromisoformat(f"2026-03-0{day}"),
            "end": datetime.fromisoformat(f"2026-03-0{day + 1}"),
        }
        partition = PartitionOrder(key=f"2026-03-0{day}", column="ts", **bounds)
        shop.write(
            f"SELECT '2026-03-0{day} 23:59:59.5Z'::TIMESTAMPTZ AS ts FROM range({rows})", partition=partition
        )
        return set(load(shop).scan().file_urls)

    shop.declare({"ts": "timestamptz"}, partition_by=[PartitionField(column="ts", transform="day")])
    first = write(1, 1)
    assert write(2, 2) > first
    assert [file.partition for file in load(shop).files()] == [("2026-03-01",), ("2026-03-02",)]
    assert write(2, 0) == first


def test_tables_of_both_formats_are_joined_and_a_name_is_in_only_one(shop):
    shop.write("SELECT 1 AS n, 'ice' AS a", name="gold.ice", format="iceberg")
    assert lakehouse.describe(shop.lake, "gold.t") is None
    lakehouse.check_change(shop.lake, shop.plan({"n": "integer"}))
    assert [format for format, _ in catalogs_in_use(shop.lake)] == ["iceberg"]
    assert not list(shop.folder.rglob("*ducklake*"))

    shop.write("SELECT n, 'duck' AS b FROM gold.ice")
    shop.write("FROM gold.ice JOIN gold.t USING (n)", name="gold.both", format="iceberg")
    assert shop.rows("gold.both") == [(1, "ice", "duck")]
    assert lakehouse.list_tables(shop.lake) == ["gold.both", "gold.ice", "gold.t"]
    assert "in the format ducklake" in shop.attempt("SELECT 1 AS n", format="iceberg").message
    with pytest.raises(TaskFailed, match="in the format iceberg"):
        shop.declare({"n": "integer"}, "gold.ice")

    # Each fences the other's absence before it commits, so of two that race only one can.
    racing = (
        open_catalog(shop.lake)
        .load("gold.new")
        .reshaped(shop.plan({"n": "integer"}, "gold.new"), declared=True)
    )
    shop.declare({"n": "integer"}, "gold.new")
    with pytest.raises(Conflict):
        racing.table.save()


def test_small_files_are_joined_and_only_unneeded_ones_go_after_their_grace(shop, tmp_path):
    elsewhere = tmp_path / "theirs.parquet"
    receipt = shop.write("SELECT 0 AS n", "append", task="unrecorded").receipt
    for number in range(1, MOST_SMALL_FILES):
        shop.write(f"SELECT {number} AS n", "append")
    [joined] = load(shop).scan().file_urls
    orphan = shop.data_files()[0].with_name("orphan.parquet")
    orphan.touch()

    assert sweep(shop, 0) == 0
    assert sweep(shop, GRACE_SECONDS - 600) == 1
    assert len(shop.data_files()) == MOST_SMALL_FILES + 1
    with attached(shop) as outside:
        outside(f"COPY (SELECT 1 AS n) TO '{elsewhere}'; CREATE TABLE theirs (n BIGINT)")
        outside(f"CALL ducklake_add_data_files('lake', 'theirs', '{elsewhere}'); DELETE FROM theirs")
        outside("DROP TABLE theirs")
        outside("CALL lake.set_option('expire_older_than', '2 hours')")
    assert sweep(shop, GRACE_SECONDS + 600) == 0
    assert sweep(shop, 2 * GRACE_SECONDS + 600) == MOST_SMALL_FILES
    assert [f"file://{file}" for file in shop.data_files()] == [joined]
    assert elsewhere.exists()
    assert shop.rows() == [(number,) for number in range(MOST_SMALL_FILES)]
    assert lakehouse.settle(shop.lake, "gold.t", "unrecorded", "ducklake") == receipt
    with attached(shop) as outside:
        assert outside("SELECT count(*) FROM snapshots()") == [(1,)]
        [(records,)] = outside("SELECT table_name FROM __ducklake_metadata_lake.ducklake_inlined_data_tables")
        assert outside(f"SELECT count(*) FROM __ducklake_metadata_lake.{records}") == [(1,)]


FREEZING_WRITER = """
import os, signal, sys
from pipelines.plane.formats.contract import Write
from pipelines.plane.formats.ducklake.catalog import DuckLakeCatalog
from pipelines.plane.formats.ducklake.commits import Transaction
from pipelines.plane.orders import Lake

commit = Transaction.commit
def freeze_and_commit(*arguments, **notes):
    os.kill(os.getpid(), signal.SIGSTOP)
    commit(*arguments, **notes)
Transaction.commit = freeze_and_commit
table = DuckLakeCatalog(Lake.model_validate_json(sys.argv[1])).load("gold.t")
table.write(Write("frozen", "run", 0, (), replaces=True), forget=())
"""


def test_a_writer_frozen_inside_its_transaction_is_fenced_and_then_fails(shop, monkeypatch):
    monkeypatch.setattr(sqlite_catalog, "FROZEN_AFTER_SECONDS", 0.1)
    shop.write("SELECT 1 AS n")
    command = [sys.executable, "-c", FREEZING_WRITER, shop.lake.model_dump_json()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as writer:
        try:
            assert os.WIFSTOPPED(os.waitpid(writer.pid, os.WUNTRACED)[1])
            assert lakehouse.settle(shop.lake, "gold.t", "frozen", "ducklake") is None
        finally:
            writer.send_signal(signal.SIGCONT)
        error = writer.stderr.read()
    assert "CatalogBusy" in error
    assert "database is locked" in error
    assert "duckdb." not in error
    assert shop.rows() == [(1,)]


@pytest.mark.slow
def test_a_catalog_in_postgresql(shop, postgresql, monkeypatch):
    url = postgresql.new_database()
    without_password = url.replace("postgresql:", "postgresql+psycopg:")
    ours = without_password.replace("@", ":it%27s%20a%20secret@")
    shop.lake = shop.lake.model_copy(update={"catalog_url": ours, "catalog_name": "shop.dev"})
    monkeypatch.setattr(postgresql_catalog, "FROZEN_AFTER", "1s")
    monkeypatch.setattr(ducklake_table, "MOST_ROWS_DELETED", 0)
    assert lakehouse.list_tables(shop.lake) == []
    with psycopg.connect(url) as connection:
        assert not connection.execute("SELECT FROM pg_namespace WHERE nspname LIKE 'duck%'").fetchall()

    plans = [shop.plan({"n": "integer", "note": "string"}, f"gold.{name}") for name in "tuv"]
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda plan: lakehouse.reconcile(shop.lake, plan), plans))
    receipt = shop.write("SELECT i AS n, 'a' AS note FROM range(3) t(i)", task="{SNAPSHOT_ID}").receipt
    shop.write("SELECT 1 AS n, 'b' AS note", "merge", key=("n",))

    def overtaken(name, rival):
        """An overwrite, with `rival` committing after it has found the table unchanged."""
        commit = Transaction.commit

        def commit_second(*arguments, **notes):
            monkeypatch.setattr(Transaction, "commit", commit)
            rival()
            commit(*arguments, **notes)

        monkeypatch.setattr(Transaction, "commit", commit_second)
        return load(shop, name).write(NOTHING, forget=())

    def fence_and_expire():
        load(shop).fence()
        load(shop, "gold.v").fence()
        assert sweep(shop, 2 * GRACE_SECONDS) == 1

    with attached(shop, f"postgres:{url}", "(METADATA_SCHEMA 'ducklake.shop.dev')") as outside:
        assert overtaken("gold.u", lambda: load(shop, "gold.v").fence())
        for name, rival in [
            ("gold.t", lambda: load(shop).fence()),
            ("gold.t", fence_and_expire),
            ("gold.t", lambda: outside("INSERT INTO gold.t VALUES (3, 'outside')")),
        ]:
            with pytest.raises(Conflict):
                overtaken(name, rival)
        outside("DELETE FROM gold.t WHERE n = 0")
        assert shop.rows() == [(1, "b"), (2, "a"), (3, "outside")]
        shop.write("SELECT 2 AS n, 'c' AS note", "merge", key=("n",))
        assert outside("FROM gold.t ORDER BY n") == [(1, "b"), (2, "c"), (3, "outside")]
        before = load(shop).stored
        load(shop).write(NOTHING, forget=())
        assert load(shop).stored.table_id != before.table_id
        assert outside("FROM gold.t") == []
        assert len(outside(f"FROM gold.t AT (VERSION => {before.snapshot})")) == 3

    # As a writer frozen in mid-commit would, hold the next snapshot's number.
    frozen = psycopg.connect(url, options='-c search_path="ducklake.shop.dev"')
    frozen.execute("INSERT INTO ducklake_snapshot SELECT max(snapshot_id) + 1 FROM ducklake_snapshot")
    assert lakehouse.settle(shop.lake, "gold.t", "frozen", "ducklake") is None
    with pytest.raises(psycopg.Error, match="idle-in-transaction"):
        frozen.commit()
    assert lakehouse.settle(shop.lake, "gold.t", "{SNAPSHOT_ID}", "ducklake") == receipt
    other = shop.lake.model_copy(update={"catalog_name": "shop.prod" * 9, "catalog_url": without_password})
    assert lakehouse.reconcile(other, plans[1])
    assert lakehouse.list_tables(other) == ["gold.u"]

    table = load(shop)
    with psycopg.connect(postgresql.url("postgres"), autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
    with pytest.raises(CatalogBusy) as busy:
        table.fence()
    monkeypatch.setattr(retrying, "PATIENCE_SECONDS", 0.02)
    with pytest.raises(lakehouse.LakeUnavailable, match="does not exist") as unavailable:
        lakehouse.settle(shop.lake, "gold.t", "late", "ducklake")
    assert "a secret" not in f"{busy.value} {unavailable.value}"


@pytest.mark.slow
def test_a_lake_on_s3(shop, s3):
    shop.lake = shop.lake.model_copy(update={"storage_url": "s3://lake/ducklake/dev", "s3": s3.access})
    for number in (1, 2):
        shop.write(f"SELECT {number} AS n, 'a' AS note", "append")
    shop.write("SELECT 2 AS n, 'b' AS note", "merge", key=("n",))
    assert sweep(shop, GRACE_SECONDS + 600) == 1
    with attached(shop) as outside:
        outside("INSERT INTO gold.t SELECT 9, 'outside' FROM range(20); DELETE FROM gold.t WHERE n = 1")
        assert shop.rows() == [(2, "b"), *[(9, "outside")] * 20]
        shop.write("SELECT 9 AS n, 'c' AS note", "merge", key=("n",))
        assert outside("FROM gold.t ORDER BY n") == [(2, "b"), (9, "c")]
    assert not shop.data_files()
