import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from console.api.limits import Limit
from console.api.models import LimitedRequest
from console.audit.models import AuditRecord
from console.errors import ResourceExhausted
from pipelines import files
from pipelines.models import Pipeline
from runs.models import Run
from tests.api.callers import Caller
from tests.projects import FAILING_SQL, asset

TOTALS = "SELECT sum(n) AS n FROM gold.orders\n"
FILE = {"name": "orders", "path": "models/totals.sql", "sha256": hashlib.sha256(TOTALS.encode()).hexdigest()}


def test_a_pipeline_comes_with_its_spec_files_and_parameters(api):
    answer = api.call("GetPipeline", environment="dev", name="orders")
    assert answer["pipeline"] == {
        "name": "orders",
        "owner": "data@example.com",
        "succeeded30d": 0,
        "finished30d": 0,
        "ready": True,
    }
    assert json.loads(answer["specJson"])["assets"][0]["sql"].startswith("SELECT range")
    assert answer["observedGeneration"] == answer["source"]["generation"] == "1"
    assert answer["source"]["digest"].startswith("v1:")
    assert answer["source"]["files"] == [
        {
            "path": FILE["path"],
            "role": "sql",
            "sizeBytes": str(len(TOTALS)),
            "sha256": FILE["sha256"],
            "usedBy": ["gold.totals"],
        }
    ]
    assert answer["parameters"]["parameters"] == [
        {"name": "size", "type": "integer", "defaultValue": "3", "min": "0", "max": "10"},
        {"name": "region", "type": "string"},
    ]


def test_no_parameters_is_an_empty_answer_and_not_a_missing_one(api, orders):
    orders.pipeline("plain", asset("gold.plain")).apply()
    assert api.call("GetPipeline", name="plain")["parameters"] == {}


def test_a_viewer_reads_the_whole_specification(orders, viewer):
    spec = json.loads(Caller.with_token(viewer).call("GetPipeline", name="orders")["specJson"])
    assert spec["assets"][0]["name"] == "gold.orders"
    assert "SELECT" in spec["assets"][0]["sql"]


def test_a_pipeline_that_is_not_ready_says_why(api):
    Pipeline.objects.update(readiness="blocked", readiness_reason="The lake is read-only.")
    (summary,) = api.call("ListPipelines")["pipelines"]
    assert (summary.get("ready"), summary["readyReason"]) == (None, "The lake is read-only.")


def test_the_summary_counts_the_runs_that_finished_in_thirty_days(api, orders):
    now = timezone.now()
    history = [("succeeded", 31, 9), ("succeeded", 29.9999, 60), *[("succeeded", 2, 30)] * 5]
    history += [("failed", 1, 1), ("timed_out", 1, 1), ("cancelled", 1, 1)]
    for status, days_ago, seconds in history:
        finished_at = now - timedelta(days=days_ago)
        started_at = finished_at - timedelta(seconds=seconds)
        Run.objects.filter(pk=orders.start("orders").pk).update(
            status=status, created_at=started_at, started_at=started_at, finished_at=finished_at
        )
    latest = api.call("StartRun", pipeline="orders")["run"]
    (summary,) = api.call("ListPipelines")["pipelines"]
    assert summary == api.call("GetPipeline", name="orders")["pipeline"]
    recent = [word.removeprefix("RUN_STATUS_") for word in summary["recentStatuses"]]
    assert recent == ["ADMITTED", "CANCELLED", "TIMED_OUT", "FAILED", *["SUCCEEDED"] * 6]
    assert (summary["latestStatus"], summary["latestRunAt"]) == (latest["status"], latest["createdAt"])
    assert (summary["succeeded30d"], summary["finished30d"], summary["medianDuration"]) == (6, 9, "30s")


def test_pipelines_are_paged_by_name(api, orders):
    orders.pipeline("stock", asset("gold.stock")).pipeline("bikes", asset("gold.bikes")).apply()
    pages = api.pages("ListPipelines", "pipelines", pageSize=2)
    assert [[pipeline["name"] for pipeline in page] for page in pages] == [["bikes", "orders"], ["stock"]]


def test_each_asset_names_the_run_that_last_wrote_it(api, orders):
    assert api.call("ListAssetMaterializations", pipeline="orders") == {}
    whole = orders.run("orders")
    part = orders.write("pipelines/orders/models/totals.sql", FAILING_SQL).apply().run("orders")
    pages = api.pages("ListAssetMaterializations", "materializations", pipeline="orders", pageSize=1)
    (first,), (second,) = pages
    assert (first["asset"], first["runId"]) == ("gold.orders", str(part.pk))
    assert (second["asset"], second["runId"]) == ("gold.totals", str(whole.pk))
    assert (
        second["at"]
        == api.call("GetRun", runId=str(whole.pk))["run"]["tasks"][1]["attempts"][0]["finishedAt"]
    )


def test_a_listed_file_is_read_and_the_read_is_audited(api, orders):
    commit = orders.get("orders").commit
    assert api.call("GetPipelineFile", **FILE) == {
        "content": TOTALS,
        "sha256": FILE["sha256"],
        "commitSha": commit,
    }
    assert AuditRecord.objects.get(action="pipeline.file.read").principal.startswith("token:")


def test_a_refused_file_carries_its_reason(api):
    cases = [
        *[
            ({"path": path}, "invalid_argument", "file_path")
            for path in ("", "../a", "a\0", "\ud800", "a" * 9000)
        ],
        ({"sha256": ""}, "invalid_argument", "file_path"),
        ({"path": "pipeline.yaml"}, "failed_precondition", "file_not_listed"),
        ({"sha256": "0" * 64}, "failed_precondition", "file_listing_moved"),
        ({"name": "nope"}, "not_found", "not_found"),
    ]
    for change, code, reason in cases:
        refusal = api.refusal("GetPipelineFile", **FILE | change)
        assert (refusal.code, refusal.reason) == (code, reason)


def test_a_person_who_reads_too_fast_waits_whichever_token_they_use(api, engineer, admin, monkeypatch):
    monkeypatch.setattr(files, "READ_LIMIT", Limit("file reads", per_minute=2, at_once=1))
    api.call("GetPipelineFile", **FILE)
    api.refusal("GetPipelineFile", **FILE | {"path": "nope.sql"})
    refusal = Caller.with_token(engineer).refusal("GetPipelineFile", **FILE)
    assert (refusal.status, refusal.code, refusal.reason) == (429, "resource_exhausted", "rate_limited")
    assert Caller.with_token(admin).call("GetPipelineFile", **FILE)["content"] == TOTALS
    LimitedRequest.objects.update(started_at=timezone.now() - timedelta(minutes=1))
    assert api.call("GetPipelineFile", **FILE)["content"] == TOTALS


def test_a_request_under_way_takes_a_place_until_it_ends_or_a_minute_passes(engineer):
    limit, now = Limit("reads", per_minute=9, at_once=1), timezone.now()
    with limit.counting(engineer, now=now):
        with pytest.raises(ResourceExhausted, match="at once"), limit.counting(engineer, now=now):
            pass
        with limit.counting(engineer, now=now + timedelta(minutes=1)):
            assert LimitedRequest.objects.count() == 1


def test_requests_that_race_on_their_own_connections_do_not_pass_the_limit(engineer):
    limit, together = Limit("reads", per_minute=3, at_once=8), threading.Barrier(8)

    def is_admitted(_):
        together.wait()
        try:
            with limit.counting(engineer, now=timezone.now()):
                return True
        except ResourceExhausted:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(is_admitted, range(8))) == 3
