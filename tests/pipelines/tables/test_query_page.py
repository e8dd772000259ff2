import csv
import io

import psutil
import pytest
from django.test import Client

from console.audit.models import AuditRecord
from pipelines.plane.orders import Lake
from pipelines.plane.reader_pool import Limits, ReaderPool, ReadersBusy, ReadFailed
from pipelines.plane.restrictions import UNRESTRICTED
from pipelines.tables import query_page
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import SLOW_SQL, asset

QUERY = f"{SHOP}/query/"


def test_only_a_post_runs_sql_and_each_is_audited(shop, engineer):
    shop.pipeline("daily", asset("raw-data.order", "SELECT '<b>x</b>' AS note")).apply().run("daily")
    client, audited = client_of(engineer), AuditRecord.objects.filter(action="table.query")
    sql = 'SELECT *\nFROM "raw-data"."order"\nLIMIT 100'

    assert sql in client.get(QUERY, {"table": "raw-data.order"}).context["sql"]
    assert "SELECT 40 + 2" in read(engineer, QUERY, data={"sql": "SELECT 40 + 2"})
    elsewhere = Client(enforce_csrf_checks=True)
    elsewhere.force_login(engineer.user)
    assert elsewhere.post(QUERY, {"sql": sql}).status_code == 403
    assert not audited

    assert "&lt;b&gt;x&lt;/b&gt;</td>" in client.post(QUERY, {"sql": sql}).content.decode()
    assert (audited.get().actor_name, audited.get().detail) == (engineer.name, {"sql": sql})
    part = text_of(client.post(QUERY, {"sql": "FROM range(501)"}, headers={"HX-Request": "true"}))
    assert part.startswith("The first 500 rows")
    for wrong, said in {
        "\r\nSELECT 1,\r\n  nope": "failed at line 3",
        "DROP TABLE gold.n": "not a plain SELECT",
        "FROM read_csv('files/a.csv')": "Only a pipeline can read",
        " ": "Write a SELECT",
        "SELECT '\0'": "no NUL character",
    }.items():
        response = client.post(QUERY, {"sql": wrong})
        assert (response.status_code, said in text_of(response)) == (400, True), wrong


def test_a_download_is_whole_and_holds_no_formula(shop, engineer, monkeypatch):
    def download(sql):
        return client_of(engineer).post(QUERY, {"sql": sql, "download": "csv"})

    response = download("""SELECT '=1+1' AS "@a", -5 AS n, from_base64('+A1B') AS b, 'å,"' AS c, NULL AS d""")
    assert list(csv.reader(io.StringIO(response.content.decode("utf-8-sig")))) == [
        ["'@a", "n", "b", "c", "d"],
        ["'=1+1", "-5", "'+A1B", 'å,"', ""],
    ]
    monkeypatch.setattr(query_page, "MOST_ROWS_DOWNLOADED", 2)
    assert download("FROM range(2)").content.count(b"\n") == 3
    assert "more than the 2 rows" in text_of(download("FROM range(3)"))


def test_a_reader_is_reused_bounded_in_number_killed_at_a_limit_and_retired_when_idle(tmp_path):
    lake = Lake(catalog_name="a", catalog_url=f"sqlite:///{tmp_path}/a", storage_url=f"file://{tmp_path}")
    pool, before = ReaderPool(Limits(at_once=1, waiting=0)), set(psutil.Process().children())

    def ask(sql, **limits):
        pool.limits = Limits(**limits)
        return pool.read("query", lake, UNRESTRICTED, sql=sql, limit=5).rows

    def children():
        return set(psutil.Process().children()) - before

    assert ask("SELECT 1") == [(1,)]
    [child] = children()
    with pytest.raises(ReadFailed, match="more than the 20 MB"):
        ask("SELECT list(range) FROM range(100000000)", memory_mb=20)
    with pool._turn(), pytest.raises(ReadersBusy):
        ask("SELECT 1")
    assert children() == {child}
    with pytest.raises(ReadFailed, match=r"limit of 0\.2 s"):
        ask(SLOW_SQL, seconds=0.2)
    assert not children()
    with pytest.raises(ReadFailed, match="limit of 1 MB"):
        ask(SLOW_SQL, process_memory_mb=1)
    assert ask("SELECT 2", idle_seconds=0) == [(2,)]
    assert not psutil.wait_procs(children(), timeout=30)[1]
