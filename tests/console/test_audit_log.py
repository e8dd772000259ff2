import csv
import io
from datetime import UTC, datetime

import pytest

from console.audit.models import AuditRecord
from tests.pages import client_of, read

LOG = "/admin/audit/"


def add(count=1, **fields):
    defaults = {"principal": "user:0", "actor_name": "someone", "action": "run.start"}
    return AuditRecord.objects.bulk_create(AuditRecord(**defaults | fields) for _ in range(count))


def shown(client, **filters):
    return client.get(LOG, filters).context["page"]


def exported(client, **filters):
    response = client.get(f"{LOG}export/", filters)
    assert response.streaming
    return list(csv.DictReader(io.StringIO(response.getvalue().decode(), newline="")))


def test_a_projects_admin_reads_and_exports_only_that_projects_records(shop, outsider):
    add(project="shop", action="hold.place")
    add(project="elsewhere")
    client = client_of(outsider)
    assert {record.project for record in shown(client).records} == {"elsewhere"}
    assert {row["project"] for row in exported(client)} == {"elsewhere"}
    assert shown(client, project="shop").records == exported(client, project="shop") == []
    assert "hold.place" not in read(outsider, LOG)


@pytest.mark.parametrize(
    "filters",
    [
        {"actor": "Wanted"},
        {"action": "hold.place"},
        {"project": "shop"},
        {"target": "100%"},
        {"since": "2020-03-08", "until": "2020-03-08"},
    ],
)
def test_each_filter_narrows_the_page_and_the_export(admin, filters):
    at = datetime(2020, 3, 8, 23, 59, 59, tzinfo=UTC)
    [wanted] = add(actor_name="wanted", action="hold.place", project="shop", target="at 100% load", at=at)
    add(target="100 rows", at=datetime(2020, 3, 9, tzinfo=UTC))
    client = client_of(admin)
    assert shown(client, **filters).records == [wanted]
    assert [row["id"] for row in exported(client, **filters)] == [str(wanted.pk)]


def test_a_day_is_the_viewers_own(admin):
    [late] = add(at=datetime(2020, 3, 8, 23, 30, tzinfo=UTC))
    client = client_of(admin)
    client.cookies["headrace_zone"] = "Asia/Tokyo"
    assert shown(client, since="2020-03-09", until="2020-03-09").records == [late]


def test_paging_repeats_and_misses_nothing_while_records_arrive(admin):
    records, client = add(70), client_of(admin)
    first = shown(client, actor="someone")
    add(5)
    second = shown(client, actor="someone", before=first.older)
    assert (first.records + second.records, second.older) == (records[::-1], None)


@pytest.mark.parametrize("path", [LOG, f"{LOG}export/"])
@pytest.mark.parametrize("query", ["since=yesterday", "since=0001-01-01", "until=9999-12-31", "target=%00"])
def test_a_bad_filter_is_refused_and_not_ignored(admin, path, query):
    assert client_of(admin).get(f"{path}?{query}").status_code == 400


@pytest.mark.parametrize(
    ("key", "status"), [("soon", 400), ("", 400), ("9" * 30, 200), ("-" + "9" * 30, 200)]
)
def test_a_damaged_page_key_is_no_server_error(admin, key, status):
    assert client_of(admin).get(LOG, {"before": key}).status_code == status


def test_an_export_holds_every_record_and_is_itself_recorded(admin):
    records = add(2500)
    rows = exported(client_of(admin), actor="someone")
    assert [int(row["id"]) for row in rows] == [record.pk for record in reversed(records)]
    assert AuditRecord.objects.get(action="audit.export").detail == {"filters": {"actor": "someone"}}


def test_an_export_gives_a_spreadsheet_no_formula(admin):
    add(actor_name="@sum", target='=1+1,"two"\nlines')
    [row] = exported(client_of(admin), actor="@sum")
    assert (row["actor"], row["target"]) == ("'@sum", '\'=1+1,"two"\nlines')


def test_a_records_text_stays_text(admin):
    add(target="<b>bold</b>", detail={"reason": "<i>slanted</i>"})
    text = read(admin, LOG)
    assert "<b>bold</b>" in text
    assert "reason <i>slanted</i>" in text
