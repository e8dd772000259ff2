import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from pipelines.spec.partitions import partitions_of
from pipelines.spec.plans import PartitionsPlan
from runs.backfills.calendars import calendar_of
from runs.backfills.models import Backfill
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import asset
from tests.runs.backfills.daily import declare_daily, runs, standing, start

TAB, FORM = f"{SHOP}/pipelines/daily/partitions/", f"{SHOP}/pipelines/daily/backfill/"


def cells(actor, address):
    """Each cell's words, with where it leads."""
    page = html.unescape(client_of(actor).get(address).content.decode())
    return {
        title: link
        for link, title in re.findall(r'<a class="cell [^"]*"(?: href="([^"]*)")? title="([^"]*)"', page)
    }


def test_a_cell_says_its_state_in_words_and_leads_to_its_run_or_to_starting_it(shop, engineer, viewer):
    declare_daily(shop, fails_on="2024-01-02").apply()
    succeeded, failed = (shop.run("daily", partition_key=f"2024-01-0{day}") for day in (1, 2))
    running = shop.start("daily", partition_key="2024-01-03")
    shown = cells(engineer, f"{TAB}?at=2024-01-01")
    assert list(shown.items())[:4] == [
        ("2024-01-01: succeeded", succeeded.get_absolute_url()),
        ("2024-01-02: failed", failed.get_absolute_url()),
        ("2024-01-03: running", running.get_absolute_url()),
        ("2024-01-04: missing", f"{SHOP}/pipelines/daily/start/?partition=2024-01-04"),
    ]
    assert cells(viewer, f"{TAB}?at=2024-01-01")["2024-01-04: missing"] == ""
    assert "1 succeeded1 failed1 running" in read(viewer, TAB)
    assert "not a partition's key" in read(viewer, f"{TAB}?at=soon", 400)


@pytest.mark.parametrize("days", [1, 9])
def test_the_calendar_costs_the_same_queries_at_any_size(shop, engineer, days, django_assert_num_queries):
    declare_daily(shop).apply()
    for day in range(1, days + 1):
        shop.start("daily", partition_key=f"2024-01-0{day}")
    client = client_of(engineer)
    with django_assert_num_queries(14):
        assert client.get(f"{TAB}?at=2024-01-01").content.count(b'title="2024-01-0') == 9


def test_markup_in_a_partitions_key_stays_text():
    calendar = calendar_of(
        PartitionsPlan(kind="static", column="c", values=['<b>"x']), {}, "", timezone.now()
    )
    ((_, drawn),) = calendar.drawn("/start/")
    assert "<b>" not in drawn
    assert 'href="/start/?partition=%3Cb%3E%22x" title="&lt;b&gt;&quot;x: missing"' in drawn


@pytest.mark.parametrize(
    "declared",
    [
        {"kind": "time", "granularity": "hourly", "start": timezone.now().date() - timedelta(days=40)},
        *(
            {"kind": "time", "granularity": each, "start": "2001-02-14"}
            for each in ("daily", "weekly", "monthly")
        ),
        {"kind": "static", "values": [f"region {number}" for number in range(250)]},
    ],
    ids=lambda declared: declared.get("granularity", "static"),
)
def test_the_calendars_pages_show_every_partition_once_and_lead_back(declared):
    plan, now = PartitionsPlan(**declared), timezone.now()
    onward, back = ("later", "earlier") if plan.kind == "static" else ("earlier", "later")
    pages = [calendar_of(plan, {}, "", now)]
    while at := getattr(pages[-1], onward):
        pages.append(calendar_of(plan, {}, at, now))
        assert calendar_of(plan, {}, getattr(pages[-1], back), now) == pages[-2]
    shown = [cell.key for page in pages for block in page.blocks for cell in block.cells if cell.key]
    partitions = partitions_of(plan)
    assert len(pages) > 1
    assert sorted(shown) == sorted(map(partitions.key, range(partitions.count(now))))


def test_the_pages_of_ten_thousand_partitions_stay_under_150_kb(shop, engineer):
    declare_daily(shop, partitions={"start": "1990-01-01"}).apply()
    draft, started = (start(shop, "1990-01-01", "2017-05-18", validate_only=only) for only in (True, False))
    for address in (TAB, draft.get_absolute_url(), started.get_absolute_url()):
        assert 20_000 < len(client_of(engineer).get(address).content) + 10_000 < 150_000


def test_the_tab_says_when_there_is_nothing_to_show(shop, viewer):
    declare_daily(shop, partitions={"start": "2999-01-01"}).apply()
    assert "No partition is complete yet" in read(viewer, TAB)
    shop.pipeline("daily", asset("gold.days", "SELECT NULL AS day, NULL AS label")).apply()
    assert "Declare spec.partitions" in read(viewer, TAB)


def test_a_backfill_is_checked_confirmed_cancelled_and_resumed_with_plain_forms(shop, engineer):
    client = client_of(engineer)
    asked = {"from": "2024-01-01", "to": "2024-01-03", "maxConcurrent": "2", "parameters.label": "again"}
    check = text_of(client.post(FORM, asked, follow=True))
    assert all(words in check for words in ("2024-01-02", "no run to estimate from", "again", "Start 3 runs"))
    assert runs("status") == []
    backfill = Backfill.objects.get()
    address = backfill.get_absolute_url()
    assert 'value="again"' in client.get(f"{FORM}?like={backfill.pk}").content.decode()
    client.post(f"{address}confirm/", {"digest": backfill.digest})
    assert b"hx-trigger" in client.get(address, headers={"HX-Request": "true"}).content
    cancelled = client.post(f"{address}cancel/", {"cancel_running": "on"}, follow=True)
    assert "Cancelled by an-engineer" in text_of(cancelled)
    for _ in range(2):
        client.post(f"{address}resume/", {"key": "a double click"})
    shop.work()
    assert standing(backfill) == ("succeeded", {"succeeded": 3})
    assert b"hx-trigger" not in client.get(address, headers={"HX-Request": "true"}).content
    assert "3 of 3 succeeded" in read(engineer, TAB)


def test_the_form_keeps_a_refusal_beside_its_field_and_prefers_keys_to_the_range(shop, engineer):
    client, reversed_range = client_of(engineer), {"from": "2024-01-03", "to": "2024-01-01"}
    refused = client.post(FORM, reversed_range)
    assert refused.status_code == 400
    assert list(refused.context["form"].errors) == ["to"]
    client.post(FORM, {**reversed_range, "partitionKeys": "2024-02-01,\r\n2024-02-09"})
    assert Backfill.objects.get().draft_keys == ["2024-02-01", "2024-02-09"]


def test_a_check_that_is_out_of_date_leads_back_to_its_form(shop, engineer):
    draft = start(shop, validate_only=True)
    declare_daily(shop, materialization="append").apply()
    answer = client_of(engineer).post(
        f"{draft.get_absolute_url()}confirm/", {"digest": draft.digest}, follow=True
    )
    assert "has changed since the check" in text_of(answer)
    assert answer.context["form"]["to"].value() == "2024-01-03"
