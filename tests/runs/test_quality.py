import os
import time
from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts.actors import CLI
from runs import actions, sweeps, upkeep
from runs.models import Attempt
from runs.rpc.describing import run_in_full
from tests.pages import SHOP, client_of, read
from tests.projects import asset

ORDERS = "FROM (VALUES (1, 'fine'), (-2, '<b>odd</b>' || chr(0))) AS t(n, note)"
CHECKS = [{"type": "range", "column": "n", "min": 0}, {"type": "unique", "column": "n"}]


def declare(shop, checks=CHECKS, **spec):
    parameters = [{"name": "who", "type": "string"}]
    assets = [asset("gold.orders", ORDERS, checks=checks), asset("gold.after", "FROM gold.orders")]
    return shop.pipeline("sales", *assets, parameters=parameters, **spec).apply()


def test_a_failing_check_stops_what_is_downstream_and_shows_its_rows_to_those_who_may_read(
    shop, engineer, viewer
):
    run = declare(shop).run("sales")

    assert [task.status for task in run.tasks.order_by("position")] == ["failed", "upstream_failed"]
    page = read(engineer, run.get_absolute_url())
    assert "1 of 2 passed" in page
    assert "Failedrange(n)1 of 2 rows fails." in page
    assert "<b>odd</b>" in page
    assert "Seeing the failing rows needs table.query" in read(viewer, run.get_absolute_url())

    actions.clear_parameter_values(run, actor=CLI, now=timezone.now())
    assert not any(check.sample_rows for check in Attempt.objects.get().check_results.all())


def test_samples_go_with_age_from_a_run_that_has_no_parameters(shop):
    shop.pipeline("sales", asset("gold.orders", ORDERS, checks=CHECKS)).apply().run("sales")
    for days, kept in [(29, True), (31, False)]:
        sweeps.clear_old_parameter_values(timezone.now() + timedelta(days=days))
        assert any(check.sample_rows for check in Attempt.objects.get().check_results.all()) == kept


def test_quarantined_rows_show_on_the_run_and_on_the_table(shop, engineer, viewer):
    run = declare(shop, onQualityFailure="publish_passing_quarantine_failing").run("sales")

    assert (run.status, shop.rows("SELECT n FROM gold.after")) == ("succeeded", [(1,)])
    attempt = run_in_full(run).tasks[0].attempts[0]
    assert (attempt.quarantined_rows, [check.passed for check in attempt.checks]) == (1, [False, True])
    assert "1 row went to quarantine" in read(viewer, run.get_absolute_url())
    table = f"{SHOP}/tables/gold.orders/"
    assert "<b>odd</b>" in read(engineer, f"{table}quarantine/")
    assert run.get_absolute_url() in client_of(engineer).get(f"{table}quarantine/").content.decode()
    assert "In quarantine1 row" in read(viewer, table)
    assert "odd" not in read(viewer, f"{table}quarantine/")


@pytest.mark.parametrize(
    ("checks", "spec"),
    [([{**CHECKS[0], "severity": "warn"}], {}), (CHECKS, {"onQualityFailure": "publish_all_and_alert"})],
)
def test_a_green_run_says_that_it_published_failing_rows(shop, viewer, checks, spec):
    run = declare(shop, checks, **spec).run("sales")
    assert (run.status, len(shop.rows("FROM gold.after"))) == ("succeeded", 2)
    assert "gold.orders has failing checks. Every row was published." in read(viewer, run.get_absolute_url())


def test_the_sweep_spares_the_files_of_an_attempt_however_long_it_has_run(shop, home):
    shop.pipeline("daily", asset("gold.n")).apply().run("daily")
    [kept] = home.rglob("*.parquet")
    staged = kept.with_name("staged.parquet")
    staged.touch()
    for path in (kept, staged):
        os.utime(path, (0, time.time() - timedelta(days=3).total_seconds()))
    shop.start("daily")
    stalled = shop.claim()
    Attempt.objects.filter(pk=stalled.pk).update(started_at=timezone.now() - timedelta(days=3))

    upkeep.sweep_lakes(timezone.now())
    assert staged.exists()

    shop.execute(stalled)
    upkeep.sweep_lakes(timezone.now())
    assert (kept.exists(), staged.exists()) == (True, False)
