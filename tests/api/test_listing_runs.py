from datetime import UTC, datetime

from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.projects.models import Environment
from runs.models import Run
from runs.rpc import describing
from tests.api.callers import Caller
from tests.projects import asset


def ids(runs):
    return [run["id"] for run in runs]


def test_each_filter_narrows_the_list(api, orders):
    orders.pipeline("stock", asset("gold.stock")).apply()
    Environment.objects.create(project=orders.project, name="prod", source="elsewhere")
    old, stock = str(orders.run("orders").pk), str(orders.start("stock").pk)
    by_api = api.call("StartRun", environment="dev", pipeline="orders")["run"]
    new = by_api["id"]
    Run.objects.filter(pk=old).update(created_at=datetime(2020, 1, 1, tzinfo=UTC))
    cases = [
        ({}, [new, stock, old]),
        ({"environment": "dev"}, [new, stock, old]),
        ({"environment": "prod"}, []),
        ({"pipeline": "orders"}, [new, old]),
        ({"environment": "dev", "pipeline": "stock"}, [stock]),
        ({"statuses": ["RUN_STATUS_SUCCEEDED", "RUN_STATUS_FAILED"]}, [old]),
        ({"triggers": ["TRIGGER_KIND_MANUAL"]}, [stock, old]),
        ({"triggers": ["TRIGGER_KIND_MANUAL"], "statuses": ["RUN_STATUS_ADMITTED"]}, [stock]),
        ({"triggers": ["TRIGGER_KIND_WEBHOOK"]}, []),
        ({"principal": by_api["trigger"]["principal"]}, [new]),
        ({"since": by_api["createdAt"]}, [new]),
        ({"until": by_api["createdAt"]}, [stock, old]),
        ({"until": "2020-01-01T01:00:01+01:00"}, [old]),
        ({"backfillId": "any"}, []),
        ({"rootRunId": old}, [old]),
    ]
    for filters, expected in cases:
        assert ids(api.call("ListRuns", **filters).get("runs", [])) == expected, filters
    for filters in (
        {"environment": "test"},
        {"pipeline": "nope"},
        {"environment": "prod", "pipeline": "stock"},
    ):
        assert api.refusal("ListRuns", **filters).code == "not_found"


def test_the_runs_of_a_removed_pipeline_can_still_be_listed(api, orders):
    run = orders.pipeline("stock", asset("gold.stock")).apply().start("stock")
    (orders.path / "pipelines/stock/pipeline.yaml").unlink()
    orders.apply()
    assert ids(api.call("ListRuns", pipeline="stock")["runs"]) == [str(run.pk)]


def test_a_storage_rule_is_checked_and_then_not_found(api, orders):
    rule = {"storageRule": "landing", "environment": "dev"}
    assert api.refusal("ListRuns", **rule).code == "not_found"
    assert api.refusal("ListRuns", storageRule="landing").fields == ["environment"]
    assert api.refusal("ListRuns", **rule, principal="user:1").fields == ["storageRule"]
    assert Caller.service(orders.project).refusal("ListRuns", **rule).code == "permission_denied"


def test_a_list_carries_task_states_on_request_and_never_parameters(api, orders, monkeypatch):
    orders.run("orders")
    (basic,) = api.call("ListRuns")["runs"]
    assert api.call("ListRuns", view="RUN_VIEW_BASIC")["runs"] == [basic]
    assert not {"tasks", "parameters"} & set(basic)
    (fuller,) = api.call("ListRuns", view="RUN_VIEW_WITH_TASK_STATES")["runs"]
    assert [task["status"] for task in fuller.pop("tasks")] == ["TASK_STATUS_SUCCEEDED"] * 2
    assert fuller == basic
    monkeypatch.setattr(describing, "MAX_TASKS_IN_A_LIST", 1)
    (cut,) = api.call("ListRuns", view="RUN_VIEW_WITH_TASK_STATES")["runs"]
    assert ([task["key"] for task in cut["tasks"]], cut["taskCount"]) == (["gold.orders"], 2)


def test_paging_repeats_and_misses_no_run_while_new_ones_arrive(api, orders):
    existing = [str(orders.start("orders").pk) for _ in range(9)]
    Run.objects.filter(number__lte=6).update(created_at=datetime(2020, 1, 1, tzinfo=UTC))
    seen = []
    for page in api.pages("ListRuns", "runs", pageSize=2):
        seen += ids(page)
        orders.start("orders")
    assert sorted(seen) == sorted(existing)


def test_a_page_token_continues_only_the_request_that_it_came_from(api, orders):
    for _ in range(3):
        orders.start("orders")
    token = api.call("ListRuns", pageSize=1)["nextPageToken"]
    assert len(api.call("ListRuns", pageSize=5, pageToken=token)["runs"]) == 2
    refusals = [
        api.refusal("ListRuns", pageToken=token, pipeline="orders"),
        api.refusal("ListHolds", pageToken=token),
        api.refusal("ListRuns", pageToken="A" + token[1:]),
        api.refusal("ListRuns", pageToken=token[:-1]),
        api.refusal("ListRuns", pageToken="é:é"),
    ]
    assert {(refusal.code, refusal.reason) for refusal in refusals} == {("invalid_argument", "page_token")}


def test_lists_cost_the_same_however_long_they_are(api, orders):
    def costs():
        requests = [
            ("ListRuns", {"view": "RUN_VIEW_WITH_TASK_STATES"}),
            ("ListPipelines", {}),
            ("ListHolds", {}),
        ]
        for call, fields in requests:
            with CaptureQueriesContext(connection) as queries:
                api.call(call, **fields)
            yield len(queries)

    def add(name):
        orders.pipeline(name, asset(f"gold.{name}")).apply().start(name)
        api.call("PlaceHold", pipeline=name, reason="a drill", expiresInSeconds=60)

    add("first")
    few = list(costs())
    for name in ("second", "third", "fourth"):
        add(name)
    assert list(costs()) == few
