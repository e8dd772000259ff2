"""A Python step that is not retrySafe runs again only in a repair. Each script notes that it ran."""

import threading
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from console.accounts.actors import CLI
from console.errors import FailedPrecondition
from runs import attempts, rescue
from runs.models import Attempt, Run
from runs.repairs import preview_repair, repair_run
from runs.states import Stop
from runs.supervision import Supervision
from tests.api.callers import Caller
from tests.pages import read
from tests.projects import FAILING_SQL, asset
from tests.runs.backfills import daily

RETRIES = {"maxAttempts": 3, "initialInterval": "0s", "retryOnTimeout": True}


def step(shop, pipeline, name, body="return [{'n': 1}]", *, after=(), **code):
    script = f"python/{name.replace('.', '_')}.py"
    noting = f"with open({str(shop.path.parent / 'ran')!r}, 'a') as file: file.write('{name} ')"
    shop.write(f"pipelines/{pipeline}/{script}", f"def run(ctx):\n    {noting}\n    {body}\n")
    return {"name": name, "pythonFile": script, "materialization": "append", "code": code} | (
        {"dependsOn": list(after)} if after else {}
    )


def ran(shop):
    return (shop.path.parent / "ran").read_text().split()


def rescue_after(stop):
    running = Attempt.objects.get(status="running")
    attempts.revoke_lease(running, stop)
    Attempt.objects.filter(pk=running.pk).update(lease_expires_at=timezone.now() - timedelta(seconds=1))
    rescue.rescue_lost_attempts(timezone.now())


@pytest.mark.parametrize("stop", [Stop.WORKER_LOST, Stop.WORKER_STOPPED, Stop.TIMEOUT])
def test_only_a_safe_step_is_tried_again_after_a_stop(shop, stop):
    steps = step(shop, "mail", "gold.sent"), step(shop, "mail", "gold.safe", retrySafe=True)
    run = shop.pipeline("mail", *steps, retries=RETRIES).apply().start("mail")
    for _ in steps:
        shop.claim()
        rescue_after(stop)
    assert list(Attempt.objects.filter(number=2).values_list("task__name", "broker_queue")) == [
        ("gold.safe", "headrace:function")
    ]
    task = run.tasks.get(name="gold.sent")
    assert (task.status, task.error_class) == ("timed_out" if stop == Stop.TIMEOUT else "failed", stop)
    for words in (stop.label, "not retrySafe", "Repair"):
        assert words in task.attempts.get().message


def test_a_write_that_landed_before_the_worker_was_lost_is_a_success(shop):
    run = shop.pipeline("mail", step(shop, "mail", "gold.sent")).apply().start("mail")
    supervision = Supervision(shop.claim(), threading.Event())
    shop.runner.execute(
        supervision.order, confirm_lease=supervision.confirm_lease, log=supervision.log, should_stop=bool
    )
    rescue_after(Stop.WORKER_LOST)
    shop.work(run)
    assert (run.status, ran(shop), shop.rows("FROM gold.sent")) == ("succeeded", ["gold.sent"], [(1,)])


def test_a_failed_step_runs_once_and_every_preview_of_its_repair_warns(shop, engineer):
    fails = "raise ValueError('no answer')"
    shop.pipeline(
        "mail",
        step(shop, "mail", "gold.sent", fails, deterministic=True),
        step(shop, "mail", "gold.rates", fails, retrySafe=True),
        step(shop, "mail", "gold.later", after=["gold.sent"]),
        retries=RETRIES | {"maxAttempts": 2},
    )
    run = shop.apply().run("mail")
    assert (run.status, sorted(ran(shop))) == ("failed", ["gold.rates", "gold.rates", "gold.sent"])
    message = Attempt.objects.get(task__name="gold.sent").message
    assert "no answer" in message
    assert "Repair" in message

    warnings = preview_repair(run, actor=CLI).warnings  # none about the step that never began
    assert [warning.split(":")[0].split(",")[0] for warning in warnings] == [
        "gold.rates is not deterministic",
        "gold.sent is not retrySafe",
    ]
    answer = Caller.with_token(engineer).call("RepairRun", runId=str(run.pk), validateOnly=True)
    assert answer["warnings"] == list(warnings)
    printed = StringIO()
    call_command("runs", "repair", str(run.pk), "--preview", stderr=printed)
    for shown in (read(engineer, f"{run.get_absolute_url()}repair/"), printed.getvalue()):
        assert all(warning in shown for warning in warnings)

    repair_run(run, tasks=["gold.sent"], actor=CLI, now=timezone.now())
    shop.work()
    assert ran(shop).count("gold.sent") == 2


def test_a_resumed_backfill_leaves_a_step_that_began_to_a_repair(shop):
    day = "SELECT getvariable('rl_partition_start') AS day"

    def declare(sql=day, *more, **after):
        sent = step(shop, "daily", "gold.sent", "return []", **after)
        total = asset("gold.total", sql, "append", dependsOn=["gold.sent"])
        shop.pipeline("daily", sent, total, *more, partitions=daily.DAILY).apply()

    for name in ("gold.first", "gold.sent", "gold.total"):
        shop.table(name, day="date")
    declare(FAILING_SQL)
    backfill = daily.start(shop)
    shop.claim()
    rescue_after(Stop.WORKER_LOST)  # in the first partition's step
    shop.execute(shop.claim())
    shop.execute(shop.claim())  # the second fails after its step
    daily.cancel(backfill)  # the third never began
    assert ran(shop) == ["gold.sent"]

    # A new input would have the second partition's step run again.
    declare(day, asset("gold.first", day, "append"), after=["gold.first"])
    daily.resume(backfill)
    assert daily.standing(backfill) == ("failed", {"failed": 1, "cancelled": 2})
    assert "gold.sent is not retrySafe, and has already started for partition 2024-01-02" in backfill.reason

    declare()
    daily.resume(backfill)
    shop.work()
    assert (daily.standing(backfill), len(ran(shop))) == (("failed", {"failed": 1, "succeeded": 2}), 2)
    assert "partition 2024-01-01" in backfill.reason
    with pytest.raises(FailedPrecondition, match="use Repair"):
        daily.resume(backfill)
    assert "already started for 3 of these" in daily.start(shop, validate_only=True).warnings[-1]

    repair_run(Run.objects.get(number=1), version="current", actor=CLI, now=timezone.now())
    shop.work()
    assert (daily.standing(backfill), len(ran(shop))) == (("succeeded", {"succeeded": 3}), 3)
