import html
import itertools
import re
import shutil
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.accounts.actors import CLI
from holds.actions import place_hold
from runs.drawing import drawing_of
from runs.models import Run
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import FAILING_SQL, asset


def add_runs(pipeline, statuses, *, at=None):
    """Ended runs, of which the first took 1 s, the second 2 s, and so on."""
    at, made = at or timezone.now(), pipeline.runs.count()
    Run.objects.bulk_create(
        Run(
            project=pipeline.environment.project,
            environment=pipeline.environment,
            pipeline=pipeline,
            version=pipeline.version,
            number=made + count,
            task_count=1,
            trigger_kind="manual",
            status=status,
            created_at=at,
            started_at=at - timedelta(seconds=count),
            finished_at=at,
        )
        for count, status in enumerate(statuses, start=1)
    )


@pytest.fixture
def daily(shop):
    return shop.pipeline("daily", asset("gold.n")).apply().get("daily")


def test_the_pipelines_page_shows_success_over_30_days_and_the_median_duration(daily, viewer):
    add_runs(daily, ["failed"], at=timezone.now() - timedelta(days=31))
    add_runs(daily, ["succeeded", "succeeded", "failed", "cancelled", "succeeded"])
    assert "75% 2.0 s" in read(viewer, f"{SHOP}/pipelines/")


def test_a_pipeline_that_is_not_ready_says_why(shop, viewer):
    shop.table("gold.n", n="integer").pipeline("daily", asset("gold.n")).sync()
    assert "Not ready: A worker has yet to create or update gold.n" in read(viewer, f"{SHOP}/pipelines/")


def test_a_pipeline_that_is_no_longer_declared_keeps_its_page(shop, daily, engineer):
    run = shop.run("daily")
    shutil.rmtree(shop.path / "pipelines/daily")
    shop.pipeline("other", asset("gold.other")).apply()
    assert "no longer declared" in read(engineer, daily.get_absolute_url())
    assert "Run again" not in read(engineer, run.get_absolute_url())


def test_a_failed_run_shows_the_engines_error_and_to_an_engineer_the_line(shop, engineer, viewer):
    failing = asset("silver.bad", "SELECT\n  1 AS the_line_before,\n  missing_column")
    run = shop.pipeline("daily", failing, asset("gold.n", "FROM silver.bad")).apply().run("daily")
    for_engineer, for_viewer = (read(actor, run.get_absolute_url()) for actor in (engineer, viewer))
    assert "silver.bad failed at line 3" in for_viewer
    assert 'Referenced column "missing_column"' in for_viewer
    assert "Upstream failed" in for_viewer
    assert "the_line_before" in for_engineer
    assert "the_line_before" not in for_viewer


def test_sql_that_holds_a_credential_is_withheld_from_the_task_and_the_error(shop, engineer):
    sql = "SELECT missing_column -- password = 'open-sesame-42'"
    page = read(
        engineer, shop.pipeline("daily", asset("gold.n", sql)).apply().run("daily").get_absolute_url()
    )
    assert "The SQL is withheld" in page
    assert "open-sesame" not in page


def test_a_waiting_run_says_why_and_links_to_the_cause(shop, daily, viewer):
    first, second = shop.start("daily"), shop.start("daily")
    response = client_of(viewer).get(second.get_absolute_url())
    assert "Waiting for run #1" in text_of(response)
    assert f'href="{first.get_absolute_url()}"' in response.content.decode()


def test_a_retrying_task_says_when_it_tries_again_and_keeps_each_attempt(shop, viewer):
    retries = {"maxAttempts": 2, "initialInterval": "2h", "maxInterval": "2h", "jitter": 0}
    shop.pipeline("later", asset("gold.a", FAILING_SQL), retries=retries)
    shop.pipeline("now", asset("gold.b", FAILING_SQL), retries=retries | {"initialInterval": "0s"}).apply()
    assert "gold.a tries again in 2 h" in read(viewer, shop.run("later").get_absolute_url())
    twice = shop.run("now").get_absolute_url()
    assert "Attempt 2 of 2" in read(viewer, twice)
    assert "Attempt 1 of 2" in read(viewer, f"{twice}?task=gold.b&attempt=1")


def test_a_run_refreshes_itself_only_until_it_ends(shop, daily, viewer):
    run, client = shop.start("daily"), client_of(viewer)

    def live_part():
        return client.get(run.get_absolute_url(), headers={"HX-Request": "true"}).content.decode().strip()

    assert live_part().startswith('<div id="live" hx-get')
    shop.work()
    assert "hx-trigger" not in live_part()


def test_only_an_engineer_cancels_and_a_repeat_is_harmless(shop, daily, engineer, viewer, outsider):
    run = shop.start("daily")
    cancel = f"{run.get_absolute_url()}cancel/"
    assert [client_of(actor).post(cancel).status_code for actor in (viewer, outsider)] == [403, 404]
    assert "Cancelled on request" in text_of(client_of(engineer).post(cancel, follow=True))
    assert "had already stopped" in text_of(client_of(engineer).post(cancel, follow=True))


def test_cancelling_several_runs_admits_none_of_them(shop, daily, engineer, viewer):
    ticked = {"run": [shop.start("daily").pk for _ in range(3)]}
    assert client_of(viewer).post(f"{SHOP}/runs/cancel/", ticked).status_code == 403
    assert "Cancelled 3 runs" in text_of(
        client_of(engineer).post(f"{SHOP}/runs/cancel/", ticked, follow=True)
    )
    assert set(Run.objects.values_list("status", flat=True)) == {"cancelled"}
    assert Run.objects.exclude(admitted_at=None).count() == 1


def test_runs_are_filtered_by_the_address(shop, daily, viewer):
    add_runs(daily, ["succeeded", "timed_out", "failed"])
    add_runs(shop.pipeline("other", asset("gold.other")).apply().get("other"), ["failed"])
    page = read(viewer, f"{SHOP}/runs/?status=failed&pipeline=daily")
    assert sorted(re.findall(r"\w+ #\d", page)) == ["daily #2", "daily #3"]


@pytest.mark.parametrize("query", ["status=odd", "pipeline=odd", "before=odd", "before=%00_%00"])
def test_a_filter_that_means_nothing_is_refused_and_not_ignored(daily, viewer, query):
    assert "That did not work" in read(viewer, f"{SHOP}/runs/?{query}", 400)


def test_paging_repeats_and_misses_no_run_while_new_ones_arrive(daily, viewer):
    add_runs(daily, ["succeeded"] * 120, at=timezone.now() - timedelta(hours=1))
    client, query, seen = client_of(viewer), "", []
    while query is not None:
        response = client.get(f"{SHOP}/runs/{query}")
        seen += map(int, re.findall(r"daily #(\d+)", text_of(response)))
        older = re.search(r'rel="next" href="([^"]+)"', response.content.decode())
        query = older and html.unescape(older[1])
        add_runs(daily, ["succeeded"])
    assert sorted(seen) == list(range(1, 121))


@pytest.mark.parametrize("size", [1, 30])
def test_pages_cost_the_same_queries_at_any_size(shop, engineer, size):
    for count in range(size):
        shop.pipeline(f"p{count}", asset(f"gold.t{count}"))
    shop.pipeline(
        "wide", *(asset(f"silver.t{count}", f"FROM gold.t{count}") for count in range(size))
    ).apply()
    run, hour = shop.start("wide"), timedelta(hours=1)
    for count in range(size):
        pipeline = shop.get(f"p{count}")
        add_runs(pipeline, ["succeeded"] * size)
        for now in (timezone.now() - 2 * hour, timezone.now()):
            place_hold(pipeline, reason="Incident", duration=hour, actor=CLI, now=now)
    client = client_of(engineer)
    costs = {
        f"{SHOP}/pipelines/": 15,
        f"{SHOP}/pipelines/wide/": 20,
        f"{SHOP}/runs/": 12,
        f"{SHOP}/tables/": 18,
        f"{SHOP}/revisions/": 13,
        f"{SHOP}/hold/": 14,
        "/holds/": 14,
        run.get_absolute_url(): 13,
    }
    found = {}
    for address in costs:
        with CaptureQueriesContext(connection) as queries:
            assert client.get(address).status_code == 200
        found[address] = len(queries)
    assert found == costs


@pytest.mark.parametrize("size", [5, 50, 200])
def test_a_chain_is_drawn_within_a_screens_width_and_no_box_covers_another(shop, size):
    steps = (asset(f"gold.s{count}", f"FROM gold.s{count - 1}") for count in range(1, size))
    drawing = drawing_of(shop.pipeline("chain", asset("gold.s0"), *steps).apply().get("chain").version_id)
    assert (len(drawing.boxes), len(drawing.arrows)) == (size, size - 1)
    assert drawing.width < 1200
    for one, other in itertools.combinations(drawing.boxes, 2):
        assert abs(one.x - other.x) >= one.width or abs(one.y - other.y) >= one.height


def test_the_graph_opens_at_the_asset_that_failed(shop, viewer):
    shop.pipeline("daily", asset("gold.a"), asset("gold.b", FAILING_SQL)).apply().run("daily")
    page = client_of(viewer).get(f"{SHOP}/pipelines/daily/").content.decode()
    assert re.search(r'\?task=gold.b" class="node bad[^>]* data-reveal>', page)
