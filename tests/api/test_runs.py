"""Starting, reading and cancelling one run."""

import pytest

from console.audit.models import AuditRecord
from runs.models import Attempt, LogLine, Run
from tests.api.callers import Caller
from tests.projects import FAILING_SQL, asset


@pytest.fixture
def failed(orders):
    """A run whose first task failed twice."""
    retries = {"maxAttempts": 2, "initialInterval": "0s"}
    first = asset("gold.a", FAILING_SQL, retries=retries, timeout="5m")
    return orders.pipeline("doomed", first, asset("gold.b", "SELECT * FROM gold.a")).apply().run("doomed")


def test_a_started_run_is_read_back_with_its_values_tasks_and_attempts(api, orders):
    started = api.call("StartRun", environment="dev", pipeline="orders", parameters={"size": "0"})["run"]
    assert started["status"] == "RUN_STATUS_ADMITTED"
    orders.work()
    run = api.call("GetRun", runId=started["id"])["run"]
    assert run["parameters"] == started["parameters"]
    assert run["parameters"] == [
        {"name": "region", "type": "string", "source": "unset"},
        {"name": "size", "type": "integer", "value": "0", "source": "given"},
    ]
    assert (run["project"], run["environment"], run["pipeline"]) == ("shop", "dev", "orders")
    assert (run["status"], run["taskCount"], run["configGeneration"]) == ("RUN_STATUS_SUCCEEDED", 2, "1")
    assert run["configCommit"] == orders.get("orders").commit
    assert {"createdAt", "admittedAt", "startedAt", "finishedAt"} <= set(run)
    first, second = run["tasks"]
    assert (first["key"], second["dependsOn"]) == ("gold.orders", ["gold.orders"])
    (attempt,) = first["attempts"]
    assert (attempt["cause"], attempt["engine"], attempt["rowsOut"]) == ("first", "duckdb", "0")


def test_a_failed_run_says_what_failed_under_the_revision_it_ran(api, orders, failed):
    orders.pipeline("doomed", asset("gold.renamed")).apply()
    run = api.call("GetRun", runId=str(failed.pk))["run"]
    first, second = run["tasks"]
    assert (run["status"], run["errorClass"]) == ("RUN_STATUS_FAILED", failed.error_class)
    assert (first["name"], first["maxAttempts"], first["timeout"]) == ("gold.a", 2, "300s")
    assert [attempt["cause"] for attempt in first["attempts"]] == ["first", "user_retry"]
    assert "out of chain oil" in first["attempts"][1]["errorMessage"]
    assert "rowsOut" not in first["attempts"][1]
    assert second["status"] == "TASK_STATUS_UPSTREAM_FAILED"


def test_assets_limit_a_run_to_them_and_what_they_need(api):
    assert api.call("StartRun", pipeline="orders", assets=["gold.orders"])["run"]["taskCount"] == 1
    assert api.call("StartRun", pipeline="orders", assets=["gold.totals"])["run"]["taskCount"] == 2
    assert api.refusal("StartRun", pipeline="orders", assets=["gold.nope"]).fields == ["assets"]


def test_bad_parameters_are_all_named_and_nothing_is_recorded(api):
    refusal = api.refusal("StartRun", pipeline="orders", parameters={"size": "hush", "my_size": "hush"})
    assert refusal.fields == ["parameters.my_size", "parameters.size"]
    assert "hush" not in refusal.text
    assert not Run.objects.exists()


def test_a_key_replays_its_start_for_its_own_caller_and_body_only(api, orders):
    request = {"pipeline": "orders", "idempotencyKey": "nightly-1", "parameters": {"size": "1"}}
    first, again = api.call("StartRun", **request), api.call("StartRun", **request)
    assert "replayed" not in first
    assert again == {**first, "replayed": True}
    assert first["run"]["idempotencyKey"] == "nightly-1"
    assert api.refusal("StartRun", **request | {"parameters": {"size": "2"}}).code == "already_exists"
    assert Caller.service(orders.project).call("StartRun", **request)["run"]["number"] == 2


def test_the_trigger_says_what_kind_of_caller_started_the_run(api, orders, engineer):
    callers = [
        api,
        Caller.service(orders.project),
        Caller.with_token(engineer, agent=True),
        Caller.signed_in(engineer),
    ]
    triggers = [caller.call("StartRun", pipeline="orders")["run"]["trigger"] for caller in callers]
    assert [(trigger["kind"], trigger["principal"].split(":")[0]) for trigger in triggers] == [
        ("TRIGGER_KIND_API", "token"),
        ("TRIGGER_KIND_API", "service"),
        ("TRIGGER_KIND_AGENT", "agent"),
        ("TRIGGER_KIND_MANUAL", "user"),
    ]


def test_a_queued_run_says_which_run_it_waits_for(api):
    ahead, behind = (api.call("StartRun", pipeline="orders")["run"] for _ in range(2))
    assert (behind["status"], behind["blockingRunId"]) == ("RUN_STATUS_QUEUED", ahead["id"])
    assert "run #1" in behind["waitReason"]
    assert "hold" not in behind


def test_a_cancel_can_be_repeated_and_its_key_serves_one_run(api, orders):
    running, queued = orders.start("orders"), orders.start("orders")
    orders.claim()
    request = {"runId": str(queued.pk), "reason": "wrong day", "idempotencyKey": "k"}
    answer = api.call("CancelRun", **request)
    assert (answer["run"]["status"], answer["run"]["cancelClass"]) == ("RUN_STATUS_CANCELLED", "user")
    assert "parameters" not in answer["run"]
    assert api.call("CancelRun", **request) == answer
    assert AuditRecord.objects.get(action="run.cancel").detail["reason"] == "wrong day"
    assert api.refusal("CancelRun", **request | {"runId": str(running.pk)}).code == "already_exists"
    assert api.call("CancelRun", runId=str(running.pk))["run"]["status"] == "RUN_STATUS_CANCELLING"


def test_values_can_be_cleared_once_the_run_has_ended(api, orders):
    run_id = str(orders.start("orders", parameters={"region": "north"}).pk)
    assert api.refusal("ClearRunParameterValues", runId=run_id).code == "failed_precondition"
    orders.work()
    api.call("ClearRunParameterValues", runId=run_id)
    run = api.call("GetRun", runId=run_id)["run"]
    assert run["parameters"][0] == {"name": "region", "type": "string", "source": "given"}
    assert "parameterValuesClearedAt" in run


@pytest.mark.parametrize("run_id", ["nope", "00000000-0000-0000-0000-000000000000"])
def test_a_run_that_does_not_exist_is_not_found(api, run_id):
    assert api.refusal("GetRun", runId=run_id).code == "not_found"


def test_metrics_add_up_by_task_and_engine_and_leave_out_what_was_not_reported(api, failed):
    attempts = Attempt.objects.filter(task__run=failed)
    attempts.update(engine="duckdb", bytes_scanned=None, bytes_written=None, spill_bytes=None)
    attempts.filter(number=1).update(cpu_core_seconds=1.5, peak_memory_bytes=700, spill_bytes=0)
    attempts.filter(number=2).update(cpu_core_seconds=2, peak_memory_bytes=300, engine="spark")
    log = [line.text for line in LogLine.objects.all()]
    metrics = api.call("GetRunMetrics", runId=str(failed.pk))
    assert metrics["total"] == {
        "cpuCoreSeconds": 3.5,
        "estimatedSpendUsd": pytest.approx((1.5 * 0.05 + 2 * 0.10) / 3600),
        "peakMemoryBytes": "700",
        "spillBytes": "0",
        "logLines": str(len(log)),
        "logCharacters": str(len("".join(log))),
    }
    tried, untried = metrics["tasks"]
    assert (tried["total"], untried) == (metrics["total"], {"key": "gold.b", "total": {}})
    assert [attempt["metrics"]["cpuCoreSeconds"] for attempt in tried["attempts"]] == [1.5, 2]
    assert [(engine["engine"], engine["total"]["peakMemoryBytes"]) for engine in metrics["engines"]] == [
        ("duckdb", "700"),
        ("spark", "300"),
    ]


def test_a_log_is_read_in_pages_whole_or_for_one_attempt(api, failed):
    task = {"runId": str(failed.pk), "taskKey": "gold.a"}
    lines = [line for page in api.pages("GetTaskLog", "lines", **task, pageSize=1) for line in page]
    assert [line["text"] for line in lines] == [line.text for line in LogLine.objects.order_by("pk")]
    second = api.call("GetTaskLog", **task, attempt=2)["lines"]
    assert second == [line for line in lines if line["attempt"] == 2]
    assert (second[-1]["level"], "out of chain oil" in second[-1]["text"]) == ("error", True)
    assert api.refusal("GetTaskLog", **task, attempt=3).code == "not_found"
    assert api.refusal("GetTaskLog", **task | {"taskKey": "gold.c"}).code == "not_found"
