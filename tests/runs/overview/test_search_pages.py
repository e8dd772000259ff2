import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from runs.models import Attempt, LogLine, Run
from runs.overview import logs
from runs.overview.search import find
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import asset

LOGS = f"{SHOP}/logs/"


def test_search_finds_names_owners_tags_and_runs_only_where_one_may_look(shop, viewer, outsider):
    shop.pipeline("back-orders", asset("gold.late_orders"), owner="Ana@example.com", tags=["finance"])
    shop.pipeline("orders", asset("gold.n"), tags=["finance-eu"]).apply()
    run, _ = shop.start("orders"), shop.start("back-orders")
    cases = {
        "ORDERS": ["orders", "back-orders", "gold.late_orders"],
        "gold late": ["gold.late_orders"],
        "ana": ["back-orders"],
        "owner:ana orders": ["back-orders"],
        "finance": ["back-orders", "orders"],
        "tag:finance": ["back-orders"],
        "orders #1": ["orders #1", "back-orders #1"],
        "back#1": ["back-orders #1"],
        str(run.pk): ["orders #1"],
        run.pk.hex[:8].upper(): ["orders #1"],
        "orders #2": [],
        "#" + "9" * 30: [],
        "%": [],
    }
    for text, expected in cases.items():
        for actor, names in ((viewer, expected), (outsider, [])):
            kinds = find(text, actor=actor, near=None, most=5)
            assert [match.name for kind in kinds for match in kind.shown] == names, text
    assert "orders #1 Admitted shop/dev" in read(viewer, "/search/?q=orders+%231%00")
    assert "No pipeline, table or run matches “<b>”" in read(viewer, "/search/?q=<b>")


@pytest.fixture
def logged(shop):
    """Nine runs, a day apart, of which the nth logs n lines. Every third is of the pipeline `other`."""
    shop.pipeline("daily", asset("gold.n")).pipeline("other", asset("gold.other")).apply()
    for count in range(1, 10):
        run = shop.start("daily" if count % 3 else "other")
        at = timezone.now().replace(year=2024, month=1, day=count, hour=12)
        Run.objects.filter(pk=run.pk).update(created_at=at, status="succeeded")
        attempt = Attempt.objects.get(task__run=run)
        LogLine.objects.bulk_create(
            LogLine(
                attempt=attempt, at=at + timedelta(seconds=line), level=level, text=f"Line {count}.{line}"
            )
            for line, level in zip(range(count), ["error", "warning", *["info"] * 7], strict=False)
        )


def steps(actor, query):
    client, address = client_of(actor), f"{LOGS}?{query}"
    while address:
        response = client.get(address, headers={"HX-Request": "true"})
        yield text_of(response)
        older = re.search(r'rel="next" href="([^"]+)"', response.content.decode())
        address = older and html.unescape(older[1])


def lines_in(*pages):
    return re.findall(r"Line (\d\.\d)", " ".join(pages))


def test_logs_are_filtered_and_each_line_leads_to_its_task(logged, viewer):
    cases = {
        "q=LINE+2.": ["2.0", "2.1"],
        "level=error&pipeline=other": ["9.0", "6.0", "3.0"],
        "level=warning&since=2024-01-04T00:00&until=2024-01-06T00:00": ["5.0", "5.1", "4.0", "4.1"],
        "q=%25": [],
    }
    for query, expected in cases.items():
        assert lines_in(*steps(viewer, query)) == expected, query
    client = client_of(viewer)
    link = re.search(r'class="hit \w+" href="([^"]+)"', client.get(f"{LOGS}?q=4.3").content.decode())[1]
    assert lines_in(read(viewer, html.unescape(link))) == ["4.0", "4.1", "4.2", "4.3"]
    for query in (
        "level=x",
        "pipeline=x",
        "pipeline=%00",
        "since=x",
        "before=x",
        "since=2025-01-01&until=2024-01-01",
    ):
        assert "That did not work" in read(viewer, f"{LOGS}?{query}", 400)


@pytest.mark.parametrize(
    "bound", [{"MOST_RUNS": 2}, {"MOST_TASKS": 2}, {"MOST_LINES": 17}, {"MOST_HITS": 17}]
)
def test_a_log_search_stops_at_each_bound_says_so_and_goes_on_without_a_gap(
    logged, viewer, monkeypatch, bound
):
    monkeypatch.setattr(logs, *bound.copy().popitem())
    pages = list(steps(viewer, "q=line"))
    assert "17 lines found in the newest 2 runs, back to Jan 8 2024" in pages[0]
    assert "Older runs have not been searched" in pages[0]
    assert "45 lines found in all 9 runs" in pages[-1]
    assert lines_in(*pages) == [f"{run}.{line}" for run in range(9, 0, -1) for line in range(run)]

    monkeypatch.setattr(logs, "MOST_HITS", 8)
    assert "other #3 has more matching lines than these 8" in read(viewer, LOGS)
