from datetime import timedelta

from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from console.accounts import tokens
from console.accounts.actors import CLI
from console.accounts.roles import Permission
from holds.actions import place_hold
from runs.models import Process
from runs.operations.scraping import scrape
from tests.projects import FAILING_SQL, asset


def figures(exposition):
    """By the metric's name and those of its labels that do not say shop/dev."""
    return {
        (
            each.name.removeprefix("headrace_"),
            *(v for v in each.labels.values() if v not in ("shop", "dev")),
        ): each.value
        for family in text_string_to_metric_families(exposition.decode())
        for each in family.samples
    }


def test_the_metrics_say_how_things_stand(shop, django_assert_num_queries):
    routing = {"format": "iceberg", "consumers": [{"name": "desk", "freshness": "2h"}]}
    good = shop.pipeline("sales", asset("gold.sales"), routing=routing).apply().run("sales")
    bad = shop.pipeline("sales", asset("gold.sales", FAILING_SQL), routing=routing).apply().run("sales")
    shop.pipeline("hourly", asset("gold.hourly"), schedule={"cron": "@hourly"}).apply()
    now = timezone.now()
    Process.objects.create(role="worker", slots=3, engines=["duckdb"], started_at=now, seen_at=now)
    place_hold(shop.get("sales"), reason="Wrong", duration=timedelta(hours=4), actor=CLI, now=now)
    held, _ = shop.start("sales"), shop.start("hourly")

    later = now + timedelta(hours=3)
    with django_assert_num_queries(11):
        found = figures(scrape(CLI, later))
    expected = {
        ("active_runs", "held"): 1,
        ("active_runs", "admitted"): 1,
        ("active_runs", "running"): 0,
        ("oldest_waiting_run_seconds", "held"): (later - held.created_at).total_seconds(),
        ("queued_attempts",): 1,
        ("live_workers",): 1,
        ("live_schedulers",): 0,
        ("worker_slots",): 3,
        ("holds_in_force",): 1,
        ("pipeline_last_run_succeeded", "sales"): 0,
        ("pipeline_last_run_duration_seconds", "sales"): bad.duration.total_seconds(),
        ("pipeline_last_success_timestamp_seconds", "sales"): good.finished_at.timestamp(),
        ("stale_tables",): 1,
        ("schedule_lateness_seconds", "hourly"): (
            later - shop.get("hourly").schedule.next_run_at
        ).total_seconds(),
    }
    assert {key: found[key] for key in expected} == expected
    assert found["table_stale_seconds", "gold.sales"] >= 3600
    assert figures(scrape(CLI, now + timedelta(hours=5)))["holds_in_force",] == 0


def test_a_token_sees_only_the_projects_that_it_may_read(shop, outsider):
    shop.pipeline("sales", asset("gold.sales"), schedule={"cron": "@daily"}).apply().start("sales")
    now = timezone.now()

    def get(secret):
        return Client().get("/metrics", headers={"Authorization": f"Bearer {secret}"})

    def service(name, permission):
        return tokens.create_service_principal(
            name, project=shop.project, permissions=[permission], actor=CLI, now=now
        )[1]

    assert b'pipeline="sales",project="shop"' in get(service("reader", Permission.READ)).content
    elsewhere = get(tokens.create_token(outsider.user, name="t", actor=CLI, now=now)[1])
    assert (elsewhere.status_code, b"shop" in elsewhere.content) == (200, False)
    assert get(service("starter", Permission.RUN)).status_code == 403
    assert get("wrong").status_code == 401
    assert Client().get("/metrics", headers={"Accept": "text/plain;version=0.0.4"}).status_code == 401
