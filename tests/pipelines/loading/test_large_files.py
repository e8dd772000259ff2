"""A large file is converted straight into its table's files. Its rows and records must not show it."""

from types import SimpleNamespace

import pytest

from pipelines.plane.attempts import Attempts
from pipelines.plane.intake import ReadyFiles
from pipelines.plane.loading import running
from pipelines.plane.orders import Lease
from pipelines.plane.records import finishing
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage.folder import FolderStorage
from pipelines.plane.writing import Supervisor
from pipelines.spec.load_plans import LoadColumnPlan
from pipelines.spec.plans import CheckPlan, PartitionField
from tests.pipelines.ducklakes import in_both_formats, rows_outside, shop_format  # noqa: F401

COLUMNS = {"id": "integer!", "note": "string"}
COUNTS = "SELECT file, read, loaded, filtered, rejected FROM _audit.loads"


@pytest.fixture
def here(shop, tmp_path, monkeypatch):
    """Loads in this process, where every file counts as large. `adopted` has the rows written only once."""
    adopted, stage = [], ReadyFiles.stage

    def staging(ready, storage):
        adopted.append(sum(file.rows for file in ready.files))
        return stage(ready, storage)

    def load(*arguments, confirm_lease=lambda markers: Lease(held=True), **fields):
        supervisor = Supervisor(confirm_lease, lambda level, text: None, StopSignal())
        return Attempts(tmp_path).run(shop.load_order(*arguments, **fields), supervisor)

    monkeypatch.setattr(running, "_LARGE_FILE_BYTES", 0)
    monkeypatch.setattr(ReadyFiles, "stage", staging)
    return SimpleNamespace(load=load, adopted=adopted)


def table_files(shop):
    return [path for path in shop.data_files() if "gold.t/" in str(path)]


@in_both_formats
@pytest.mark.parametrize(("how", "ids"), [("append", [1, 2, 3, 4]), ("snapshot", [2, 3, 4])])
def test_accepted_rows_are_written_once(shop, here, how, ids):
    shop.deliver("orders_1.csv", 1)
    here.load(how)
    shop.deliver("orders_2.csv", 2, 3)
    shop.deliver("orders_3.csv", 4)
    assert here.load(how).receipt.rows == 3
    assert here.adopted == [1, 3]
    assert rows_outside(shop, "id, note") == shop.rows() == [(each, f"from {each}") for each in ids]


@pytest.mark.parametrize("last", ["", "oops,late\n,\n"])
def test_every_record_is_counted_on_all_cores(shop, here, last):
    records = "".join(f"{each},{'x' * 30}\n" if each % 1000 else ",\n" for each in range(300_000))
    shop.deliver("orders.csv", content=f"id,note\n{records}{last}")
    here.load(load={"filter": "id % 3 <> 0", "max_rejected": "1"})
    assert here.adopted == ([] if last else [199_800])
    assert shop.ids()[:3] == [1, 2, 4]
    assert shop.audit("SELECT count(DISTINCT id), count(*) FROM gold.t") == [(199_800, 199_800)]
    assert shop.audit(COUNTS) == [("orders.csv", 299_700 + bool(last), 199_800, 99_900, int(bool(last)))]
    if last:
        assert shop.audit("SELECT line, column_name FROM _audit.rejected") == [(300_002, "id")]


def test_a_line_of_totals_is_seen_before_anything_is_written(shop, here, monkeypatch):
    monkeypatch.setattr(finishing, "FileWriter", None)
    shop.deliver("orders.csv", content="id,note\r\n1,a\r\nTotal,1\r\n\r\n")
    assert here.load(load={"max_rejected": "1"}).receipt.rows == 1


def test_a_last_record_of_several_lines_is_no_obstacle(shop, here):
    shop.deliver("orders.csv", content='id,note\n1,"a\nb"\n')
    here.load()
    assert (here.adopted, shop.rows()) == ([1], [(1, "a\nb")])


def test_a_batch_may_mix_clean_files_with_others(shop, here):
    for number, ids in enumerate([(1,), (2, "two"), (3,), (99,), (4, "four")]):
        shop.deliver(f"orders_{number}.csv", *ids)
    here.load(load={"max_rejected": "2", "filter": "id < 99"})
    assert (shop.ids(), here.adopted) == ([1, 2, 3, 4], [])


@in_both_formats
def test_partitions_and_order_are_the_tables(shop, here):
    shop.declare(COLUMNS, partition_by=[PartitionField(column="note")], sort_by=["id"])
    shop.deliver("orders.csv", content="id,note\n3,a\n2,A\n1,a\n4,\n")
    here.load(load={"columns": [LoadColumnPlan(name="note", script="note COLLATE NOCASE")]})
    assert (here.adopted, len(table_files(shop))) == ([4], 3)
    assert rows_outside(shop, "id, note") == [(1, "a"), (2, "A"), (3, "a"), (4, None)]


def test_several_files_share_the_file_of_each_partition(shop, here):
    shop.declare(COLUMNS, partition_by=[PartitionField(column="note")])
    for number in range(3):
        shop.deliver(f"orders_{number}.csv", content=f"id,note\n{number},a\n{number},b\n")
    here.load()
    assert (len(shop.ids()), len(table_files(shop))) == (6, 2)


@pytest.mark.parametrize(
    ("policy", "status", "ids"),
    [
        ("block_all", "failed", []),
        ("publish_passing_quarantine_failing", "succeeded", [1]),
        ("publish_all_and_alert", "succeeded", [1, 50]),
    ],
)
def test_checks_still_decide_what_is_published(shop, here, policy, status, ids):
    shop.deliver("orders.csv", 1, 50)
    checks = [CheckPlan(name="small", type="range", columns=["id"], max="9")]
    outcome = here.load(asset={"checks": checks}, on_quality_failure=policy)
    assert (outcome.status, shop.ids()) == (status, ids)


def test_a_merge_still_merges(shop, here):
    for content in ("1,old\n2,old\n", "2,new\n"):
        shop.deliver("orders.csv", content=f"id,note\n{content}")
        here.load("merge", key=["id"])
    assert shop.rows() == [(1, "old"), (2, "new")]


def test_a_required_column_that_is_hidden_is_refused(shop, here):
    shop.declare({"id": "integer!", "note": "string!"})
    shop.deliver("orders.csv", 1)
    outcome = here.load(load={"columns": [LoadColumnPlan(name="note", privacy="hide")]})
    assert (outcome.error_class, shop.ids()) == ("null_in_required_column", [])


def test_a_table_that_changes_before_the_commit_gets_files_in_its_new_shape(shop, here):
    def repartition(markers):
        shop.declare(COLUMNS, partition_by=[PartitionField(column="id")])
        return Lease(held=True)

    shop.deliver("orders.csv", 1, 2)
    assert here.load(confirm_lease=repartition).status == "succeeded"
    assert (here.adopted, shop.ids(), len(table_files(shop))) == ([2], [1, 2], 2)


def test_a_load_that_does_not_commit_leaves_no_file(shop, here, monkeypatch):
    shop.deliver("orders_1.csv", 1)
    shop.deliver("orders_2.csv", 2)
    assert here.load(confirm_lease=lambda markers: Lease(held=False)).error_class == "lease_lost"
    copy_in = FolderStorage.copy_in

    def fill_the_disk(storage, path, url):
        copy_in(storage, path, url)
        if len(table_files(shop)) == 2:
            raise OSError("No space left on device")

    monkeypatch.setattr(FolderStorage, "copy_in", fill_the_disk)
    assert here.load().error_class == "io_error"
    assert (here.adopted, table_files(shop)) == ([2, 2], [])


@pytest.mark.slow
def test_the_files_reach_a_lake_on_s3(shop, here, s3):
    shop.lake = shop.lake.model_copy(update={"storage_url": "s3://lake/large", "s3": s3.access})
    shop.folder.mkdir(exist_ok=True)
    shop.deliver("orders.csv", 1, 2)
    here.load()
    assert (here.adopted, shop.ids()) == ([2], [1, 2])


def test_small_files_are_joined(shop):
    shop.deliver("orders_1.csv", 1)
    shop.deliver("orders_2.csv", 2)
    shop.load()
    assert len(table_files(shop)) == 1
