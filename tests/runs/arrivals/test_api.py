import json
import shutil

import pytest

from runs.arrivals.models import Batch
from tests.api.callers import Caller
from tests.runs.arrivals.landing import declare_rule

BY_RULE = {"storageRule": "orders", "environment": "dev"}


@pytest.fixture
def run(landing):
    declare_rule(landing.shop, "notes", pattern="notes.*", batch={"quiet": "0s"})
    landing.declare().drop("notes.txt").look()
    return landing.drop("orders-north", "orders-south", content="abc").look()[0]


def triggers_seen_by(caller, run):
    listed = caller.call("ListRuns", principal=run.principal)["runs"]
    return [each["trigger"] for each in (*listed, caller.call("GetRun", runId=str(run.pk))["run"])]


def test_a_run_names_its_rule_and_batch_and_no_file(landing, run, viewer):
    api, batch = Caller.with_token(viewer), Batch.objects.get(run=run)
    assert [each["id"] for each in api.call("ListRuns", **BY_RULE)["runs"]] == [str(run.pk)]
    assert "north" not in json.dumps(api.call("GetRun", runId=str(run.pk)))
    listed, got = triggers_seen_by(api, run)
    assert listed == got
    event, name = got.pop("storageEvent"), "projects/shop/environments/dev/storagerules/orders"
    assert got == {"kind": "TRIGGER_KIND_STORAGE_EVENT", "principal": f"system:storagerule:{landing.rule.pk}"}
    assert (
        event.pop("firstArrival")[:19] == event.pop("lastArrival")[:19] == batch.last_arrival.isoformat()[:19]
    )
    assert event == {
        "rule": name,
        "ruleId": str(landing.rule.pk),
        "ruleName": "orders",
        "batch": f"{name}/batches/{batch}",
        "batchId": str(batch),
        "files": 2,
        "bytes": "6",
        "closeReason": "quiet",
    }


def test_there_is_no_detail_for_a_service_or_a_hidden_or_deleted_rule(landing, run, viewer):
    shop, api = landing.shop, Caller.with_token(viewer)
    bare = [{"kind": "TRIGGER_KIND_STORAGE_EVENT", "principal": run.principal}] * 2
    assert triggers_seen_by(Caller.service(shop.project), run) == bare

    shop.table("bronze.pos.orders", n="integer")
    shop.declare("layers/bronze.yaml", "Layer", "bronze", {"access": {"read": ["group:tills"]}}).apply()
    assert (triggers_seen_by(api, run), api.refusal("ListRuns", **BY_RULE).code) == (bare, "not_found")

    shutil.rmtree(shop.path / "storagerules")
    shop.declare("layers/bronze.yaml", "Layer", "bronze", {}).apply()
    assert (triggers_seen_by(api, run), api.refusal("ListRuns", **BY_RULE).code) == (bare, "not_found")
