import os
import time

import pytest

from pipelines.plane import compaction, lakehouse
from pipelines.plane.formats import open_catalog
from pipelines.plane.formats.contract import Conflict, StagedFile
from pipelines.spec.plans import PartitionField

DAY = 86400


def test_small_files_are_joined_within_their_partitions_and_the_last_write_stays_the_runs(shop):
    shop.declare({"kind": "integer", "n": "integer"}, partition_by=[PartitionField(column="kind")])
    for n in range(compaction.MOST_SMALL_FILES):
        shop.write(f"SELECT unnest([1, 2]) AS kind, {n} AS n", "append", task=f"append-{n}")

    table = shop.outside()
    assert sorted((task.file.partition[0], task.file.record_count) for task in table.scan().plan_files()) == [
        (1, 16),
        (2, 16),
    ]
    assert table.current_snapshot().summary.operation.value == "replace"
    assert shop.rows() == [(kind, n) for kind in (1, 2) for n in range(16)]
    assert lakehouse.describe(shop.lake, "gold.t").run_id == "run-1"
    assert lakehouse.settle(shop.lake, "gold.t", "append-0").rows == 2


def test_a_row_is_rewritten_only_a_few_times_however_many_appends_follow():
    files, rewritten = [], 0
    for number in range(5000):
        files.append(StagedFile(str(number), 1, 50_000))
        if chosen := compaction.choose_files(files):
            size = sum(file.size_bytes for file in chosen)
            files = [*(file for file in files if file not in chosen), StagedFile(f"{number}+", 1, size)]
            rewritten += size
        assert len(files) < 40
    assert rewritten < 6 * 5000 * 50_000


def test_only_old_files_that_no_commit_names_are_removed(shop):
    for n in range(12):  # two snapshots expire, and wait out their grace
        shop.write(f"SELECT {n} AS n")
    folder = shop.data_files()[0].parent
    for path in (folder / "dead.parquet", folder.parent / "metadata/dead-m0.avro", folder / "notes.txt"):
        path.touch()
    everything = {path for path in folder.parent.rglob("*") if path.is_file()}
    for path in everything:
        os.utime(path, (0, time.time() - 2 * DAY))
    (folder / "running.parquet").touch()
    stalled = open_catalog(shop.lake).load("gold.t")

    assert (
        lakehouse.remove_unneeded_files(shop.lake, "gold.t", now=time.time(), older_than=time.time() - DAY)
        == 2
    )

    assert {path.name for path in everything if not path.exists()} == {"dead.parquet", "dead-m0.avro"}
    with pytest.raises(Conflict):
        stalled.compact(frozenset(), [])

    # The expired snapshots go too, though nothing writes to the table any more.
    lakehouse.remove_unneeded_files(shop.lake, "gold.t", now=time.time() + DAY, older_than=0)
    assert len(shop.data_files()) == 11
    assert shop.rows() == [(11,)]


@pytest.mark.parametrize("how", ["registered twice", "renamed"])
def test_a_folder_that_two_tables_share_is_not_swept(shop, how):
    shop.write("SELECT 0 AS n")
    table = shop.outside()
    if how == "renamed":
        table.catalog.rename_table("gold.t", "gold.backup")
    else:
        table.catalog.register_table("gold.backup", table.metadata_location)
    for n in range(12):
        shop.write(f"SELECT {n} AS n")

    later = time.time() + 9 * DAY
    for name in ("gold.backup", "gold.t"):
        lakehouse.remove_unneeded_files(shop.lake, name, now=later, older_than=later)

    assert (shop.rows("gold.backup"), shop.rows()) == ([(0,)], [(11,)])


def test_a_table_that_was_dropped_from_the_catalog_is_not_created_over_its_files(shop):
    shop.declare({"n": "integer"})
    shop.write("SELECT 1 AS n")
    shop.outside().catalog.drop_table("gold.t")

    with pytest.raises(lakehouse.ChangeRefused, match="table reset"):
        shop.declare({"n": "integer"}, description="Changed.")

    lakehouse.reset(shop.lake, "gold.t", shop.declared["gold.t"])
    assert shop.rows() == []
