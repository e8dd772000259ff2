import json
import subprocess
import sys
import time
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from pyiceberg import manifest
from pyiceberg.expressions import EqualTo, GreaterThan
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record

from pipelines.plane import lakehouse, reading
from pipelines.plane.formats import open_catalog
from pipelines.plane.formats.iceberg.retirement import GRACE_SECONDS
from pipelines.plane.formats.iceberg.snapshots import KEPT_SNAPSHOTS, MOST_SMALL_MANIFESTS
from pipelines.spec.plans import PartitionField

WIDE = "-12345678901234567890123456789.123456789"
EVERY_TYPE = {
    "flag": ("boolean", "true", True),
    "n": ("integer", "-5", -5),
    "tags": ("list<string>", "['a', NULL]", ["a", None]),
    "x": ("double", "1.5", 1.5),
    "small": ("decimal(5,2)", "-1.25", Decimal("-1.25")),
    "wide": ("decimal(38,9)", f"'{WIDE}'", Decimal(WIDE)),
    "place": ("struct<a list<date>,b integer>", "{a: [], b: 1}", {"a": [], "b": 1}),
    "text": ("string", "repeat('é/', 200)", "é/" * 200),
    "day": ("date", "'1969-12-31'", date(1969, 12, 31)),
    "local": ("timestamp", "'1969-12-31 23:30:00'", datetime.fromisoformat("1969-12-31T23:30")),
    "instant": ("timestamptz", "'2026-03-08 23:30:00-02'", datetime(2026, 3, 9, 1, 30, tzinfo=UTC)),
    "raw": ("binary", "'\\xFF'::BLOB", b"\xff"),
    "counts": ("map<string,integer>", "MAP {'a': 1}", [("a", 1)]),
}


def write_every_type(shop, name="gold.t", **settings):
    shop.declare({column: kind for column, (kind, _, _) in EVERY_TYPE.items()}, name, **settings)
    row = ", ".join(f'{sql} AS "{column}"' for column, (_, sql, _) in EVERY_TYPE.items())
    shop.write(f"SELECT {row} UNION ALL BY NAME SELECT NULL AS n", name=name)


def files_of(table):
    return [task.file for task in table.scan().plan_files()]


def sweep(shop, seconds_later):
    return open_catalog(shop.lake).remove_retired_files("gold.t", now=time.time() + seconds_later)


def test_pyiceberg_alone_reads_a_table_in_another_process(shop, tmp_path):
    shop.write("SELECT 1 AS n, {tags: ['a']} AS nested", name="gold.finance.t")
    reader = """
import json, sys
from pyiceberg.catalog.sql import SqlCatalog
catalog = SqlCatalog("shop", uri=sys.argv[1])
rows = catalog.load_table("gold.finance.t").scan().to_arrow().to_pylist()
print(json.dumps([catalog.list_tables("gold.finance"), rows]))
"""
    output = subprocess.check_output([sys.executable, "-c", reader, shop.lake.catalog_url], cwd=tmp_path)
    assert json.loads(output) == [[["gold", "finance", "t"]], [{"n": 1, "nested": {"tags": ["a"]}}]]


def test_every_type_reads_back_and_its_bounds_skip_the_right_files(shop):
    write_every_type(shop)
    table = shop.outside()
    expected = {column: value for column, (_, _, value) in EVERY_TYPE.items()}
    assert table.scan().to_arrow().to_pylist() == [expected, dict.fromkeys(expected)]
    for column in ("flag", "n", "x", "small", "wide", "text", "day", "local", "instant", "raw"):
        assert len(table.scan(EqualTo(column, expected[column])).plan_files()) == 1, column
    for column in ("n", "x", "small", "wide", "day", "local", "instant"):
        assert len(table.scan(GreaterThan(column, expected[column])).plan_files()) == 0, column


def test_a_nan_in_one_row_group_hides_no_rows_from_an_outside_filter(shop):
    shop.write("SELECT CASE WHEN i = 199999 THEN 'nan'::DOUBLE ELSE i END AS x FROM range(200000) t(i)")
    assert shop.outside().scan("x = 199998.0").to_arrow().num_rows == 1


def test_dates_that_python_cannot_hold_are_written(shop):
    shop.write("SELECT 'infinity'::DATE AS d, 'infinity'::TIMESTAMP AS t")
    assert shop.write("FROM gold.t WHERE isinf(d) AND isinf(t)").receipt.rows == 1


@pytest.mark.parametrize(
    ("transform", "columns"),
    [
        ("identity", ["flag", "n", "small", "wide", "text", "day", "local", "instant", "raw"]),
        ("year", ["day", "local", "instant"]),
        ("month", ["day", "local", "instant"]),
        ("day", ["day", "local", "instant"]),
        ("hour", ["local", "instant"]),
    ],
)
def test_partition_values_are_those_that_iceberg_computes(shop, transform, columns):
    write_every_type(
        shop, partition_by=[PartitionField(column=name, transform=transform) for name in columns]
    )
    table = shop.outside()
    assert len(files_of(table)) == 2
    for column in columns:
        assert table.scan(EqualTo(column, EVERY_TYPE[column][2])).to_arrow().num_rows == 1, column


@pytest.mark.parametrize("partition_by", [[], [PartitionField(column="part")]])
def test_each_file_is_sorted_and_holds_one_partition(shop, partition_by):
    shop.declare({"part": "integer", "n": "integer"}, partition_by=partition_by, sort_by=["n"])
    shop.write("SELECT i % 2 AS part, hash(i) % 1000000 AS n FROM range(300000) t(i)")
    files = files_of(shop.outside())
    assert (len(files), sum(file.record_count for file in files)) == (2 if partition_by else 1, 300_000)
    for file in files:
        rows = pyarrow.parquet.read_table(file.file_path.removeprefix("file://")).to_pydict()
        assert rows["n"] == sorted(rows["n"])
        assert set(rows["part"]) == ({file.partition[0]} if partition_by else {0, 1})


def test_overwrites_leave_metadata_of_a_constant_size_and_old_files_go_after_their_grace(shop):
    for number in range(KEPT_SNAPSHOTS + 8):
        shop.write(f"SELECT {number} AS n")
    table = shop.outside()
    assert len(table.snapshots()) == KEPT_SNAPSHOTS
    assert len(table.metadata.metadata_log) == 5
    assert len(table.current_snapshot().manifests(table.io)) == 1

    assert sweep(shop, GRACE_SECONDS - 600) == 0
    assert sweep(shop, GRACE_SECONDS + 1) > 0
    folder = shop.folder / "tables" / "gold.t"
    assert len(shop.data_files()) == KEPT_SNAPSHOTS
    assert len(list(folder.rglob("*.avro"))) == 2 * KEPT_SNAPSHOTS
    assert len(list(folder.rglob("*.json"))) == 6
    kept = [table.scan(snapshot_id=each.snapshot_id).to_arrow()["n"][0].as_py() for each in table.snapshots()]
    assert kept == list(range(8, 18))


def test_appends_fold_their_manifests_and_a_sweep_takes_none_of_their_rows(shop):
    count = MOST_SMALL_MANIFESTS + KEPT_SNAPSHOTS + 2
    for number in range(count):
        shop.write(f"SELECT {number} AS n", "append")
    while sweep(shop, GRACE_SECONDS + 1):
        pass
    table = shop.outside()
    assert len(table.current_snapshot().manifests(table.io)) < MOST_SMALL_MANIFESTS
    assert sorted(table.scan().to_arrow()["n"].to_pylist()) == list(range(count))
    assert shop.rows() == [(number,) for number in range(count)]


def test_a_sweep_spares_a_tagged_snapshot_and_files_that_are_only_staged(shop):
    first = int(shop.write("SELECT 0 AS n").receipt.commit_id)
    shop.outside().manage_snapshots().create_tag(first, "audit").commit()
    staged = shop.data_files()[0].with_name("staged.parquet")
    staged.touch()
    shop.write("SELECT 1 AS n", "append")
    for _ in range(KEPT_SNAPSHOTS + 1):
        shop.write("SELECT 2 AS n")
    assert sweep(shop, GRACE_SECONDS + 1) > 0
    assert shop.outside().scan(snapshot_id=first).to_arrow().to_pylist() == [{"n": 0}]
    assert staged.exists()


@pytest.mark.parametrize("count", [3, 130_000])
def test_a_nan_that_pyiceberg_left_out_of_a_files_bounds_is_still_compared(shop, count):
    shop.declare({"v": "double"})
    shop.outside().append(pyarrow.table({"v": [float("nan"), 0.0, *[5.0] * (count - 2)]}))
    answers = {
        "SELECT count(*) FROM gold.t WHERE v < 100": count - 1,
        "SELECT count(*) FROM gold.t WHERE v > 100": 1,
        "SELECT max(v)::VARCHAR FROM gold.t": "nan",
        "SELECT min(v)::VARCHAR FROM gold.t": "0.0",
    }
    assert {sql: reading.query(shop.lake, sql).rows[0][0] for sql in answers} == answers


def test_rows_appended_by_pyiceberg_are_merged_into(shop):
    shop.write("SELECT 1 AS n")
    shop.outside().append(pyarrow.table({"n": [2]}))
    shop.write("SELECT 3 AS n", "merge", key=("n",))
    assert shop.rows() == [(1,), (2,), (3,)]


class DeleteManifestWriter(manifest.ManifestWriterV2):
    def content(self):
        return manifest.ManifestContent.DELETES

    @property
    def _meta(self):
        return {**super()._meta, "content": "deletes"}


def delete_first_row_as_spark_would(table):
    """pyiceberg reads position deletes, but does not write them."""
    url = f"{table.location()}/data/deletes.parquet"
    path = Path(url.removeprefix("file://"))
    fields = [
        pyarrow.field("file_path", pyarrow.string(), False, {"PARQUET:field_id": "2147483546"}),
        pyarrow.field("pos", pyarrow.int64(), False, {"PARQUET:field_id": "2147483545"}),
    ]
    pyarrow.parquet.write_table(
        pyarrow.table([[files_of(table)[0].file_path], [0]], schema=pyarrow.schema(fields)), path
    )
    deletes = manifest.DataFile.from_args(
        content=manifest.DataFileContent.POSITION_DELETES,
        file_path=url,
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(),
        record_count=1,
        file_size_in_bytes=path.stat().st_size,
    )
    output = table.io.new_output(f"{table.location()}/metadata/deletes.avro")
    with DeleteManifestWriter(table.spec(), table.schema(), output, 7, "null") as writer:
        writer.add(manifest.ManifestEntry.from_args(data_file=deletes))
    parent = table.current_snapshot()
    output = table.io.new_output(f"{table.location()}/metadata/snap-7.avro")
    with manifest.write_manifest_list(2, output, 7, parent.snapshot_id, 2, "null") as listing:
        listing.add_manifests([writer.to_manifest_file(), *parent.manifests(table.io)])
    snapshot = Snapshot(
        snapshot_id=7,
        parent_snapshot_id=parent.snapshot_id,
        sequence_number=2,
        manifest_list=output.location,
        summary=Summary(Operation.DELETE),
        schema_id=table.schema().schema_id,
    )
    main = SetSnapshotRefUpdate(snapshot_id=7, ref_name="main", type="branch")
    table.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), main))


def test_a_row_that_another_tool_deleted_stays_deleted(shop):
    shop.write("SELECT i AS n FROM range(2) t(i)")
    delete_first_row_as_spark_would(shop.outside())
    shop.write("SELECT 2 AS n", "append")
    assert shop.rows() == [(1,), (2,)]
    assert lakehouse.describe(shop.lake, "gold.t").rows == 2
    shop.write("SELECT 3 AS n", "merge", key=("n",))
    assert shop.rows() == [(1,), (2,), (3,)]
