import shutil
from datetime import timedelta
from types import SimpleNamespace

import pyarrow
import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from pyiceberg.catalog.sql import SqlCatalog

from pipelines.lakes import lake_of
from pipelines.plane import reading
from pipelines.plane.exposure import Reader
from pipelines.plane.formats import find_table, history
from pipelines.plane.formats.contract import StagedFile
from pipelines.tables import previews
from runs.models import Materialization
from tests.pages import SHOP, client_of, read
from tests.pipelines.ducklakes import attached
from tests.projects import asset

TABLE = f"{SHOP}/tables/gold.t"
CHECKS = [{"type": "range", "column": "n", "min": 0}]


def write(shop, sql, checks=(), **spec):
    return shop.pipeline("p", asset("gold.t", sql, checks=list(checks)), **spec).apply().run("p")


@pytest.mark.parametrize("format", ["iceberg", "ducklake"])
def test_each_kept_commit_names_its_maker_and_shows_the_table_as_it_was(shop, engineer, format):
    lake, routing = lake_of(shop.environment), {"format": format}
    write(shop, "SELECT 'old' AS was", routing=routing)
    write(shop, "SELECT 7 AS n", routing=routing)
    table = find_table(lake, "gold.t")
    [file] = table.files()
    copy = file.url.replace(".parquet", "-joined.parquet")
    shutil.copy(file.url.removeprefix("file://"), copy.removeprefix("file://"))
    table.compact(frozenset([file.url]), [StagedFile(copy, file.rows, file.size_bytes)])
    if format == "iceberg":
        catalog = SqlCatalog(lake.catalog_name, uri=lake.catalog_url)
        catalog.load_table("gold.t").append(pyarrow.table({"n": [8]}))
    else:
        with attached(SimpleNamespace(lake=lake, folder=lake.storage_url.removeprefix("file://"))) as run:
            run("INSERT INTO gold.t VALUES (8)")

    commits = history.commits_of(lake, "gold.t")

    seen = [reading.preview_as(Reader(lake), "gold.t", 5, commit_id=commit.id) for commit in commits]
    assert [(*result.columns, *sorted(result.rows)) for result in seen] == [
        ("n", (7,), (8,)),
        ("n", (7,)),
        ("n", (7,)),
        ("was", ("old",)),
    ]
    page = read(engineer, f"{TABLE}/commits/")
    assert page.index("Another tool") < page.index("Compaction") < page.index("p #2") < page.index("p #1")
    first = f"{TABLE}/rows/?commit={commits[-1].id}"
    assert "was old" in read(engineer, first)

    call_command("table", "reset", "gold.t", "--yes", "--project", "shop")
    assert "keeps no such commit" in read(engineer, first, status=404)
    with pytest.raises(reading.QueryFailed, match="no such commit"):
        reading.preview_as(Reader(lake), "gold.t", 5, commit_id=commits[-1].id)


def test_a_table_shows_its_checks_and_its_freshness_and_its_quarantine_can_be_emptied(shop, viewer):
    consumers = [{"name": "board", "freshness": "1h"}, {"name": "audit", "freshness": "48h"}]
    spec = {
        "routing": {"format": "iceberg", "consumers": consumers},
        "onQualityFailure": "publish_passing_quarantine_failing",
    }
    shop.table("gold.t", n="integer").declare(
        "layers/gold.yaml", "Layer", "gold", {"description": "For <b>all"}
    )
    write(shop, "SELECT 1 AS n", CHECKS, **spec)
    write(shop, "SELECT unnest([1, -1]) AS n", CHECKS, **spec)

    assert "Failed range(n) 1 of 2 rows fails. Run #2" in read(viewer, f"{TABLE}/checks/")
    assert "board1 hFresh" in read(viewer, f"{TABLE}/")
    Materialization.objects.update(at=timezone.now() - timedelta(hours=2))
    assert "board1 hStale 1 h ago audit48 hFresh" in read(viewer, f"{TABLE}/")
    assert "gold For <b>all gold.t p – 1 2 h ago Stale" in read(viewer, f"{SHOP}/tables/")  # noqa: RUF001

    with pytest.raises(SystemExit):
        call_command("table", "reset", "gold._quarantine_t", "--project", "shop")
    assert previews.quarantine_state_of(shop.environment.tables.get()).rows == 1
    call_command("table", "reset", "gold._quarantine_t", "--yes", "--project", "shop")
    assert (shop.rows("FROM gold.t"), shop.rows("FROM gold._quarantine_t")) == ([(1,)], [])


def test_a_tables_pages_cost_the_same_however_much_it_has_been_written(shop, engineer):
    client = client_of(engineer)

    def costs():
        found = []
        for address in (f"{TABLE}/", f"{TABLE}/commits/", f"{TABLE}/checks/", f"{SHOP}/query/"):
            with CaptureQueriesContext(connection) as queries:
                assert client.get(address).status_code == 200
            found.append(len(queries))
        return found

    write(shop, "SELECT 1 AS n", CHECKS)
    first = costs()
    for _ in range(3):
        shop.run("p")
    assert first == costs() == [16, 15, 19, 12]
