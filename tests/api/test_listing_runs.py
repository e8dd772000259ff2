from datetime import UTC, datetime

import pytest
from django.db import connection, transaction
from django.db.models import Q
from django.test.utils import CaptureQueriesContext

from console.projects.models import Environment
from pipelines.models import Pipeline
from runs.models import Run
from runs.rpc import describing
from tests.api.callers import Caller
from tests.projects import asset
from tests.runs.test_run_pages import add_runs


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


def test_a_storage_rule_must_exist_and_be_named_alone_in_an_environment(api, orders):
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


@pytest.fixture
def undone(orders):
    """Rolling back many rows is far quicker than deleting them."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def test_100_000_runs_of_200_pipelines_are_paged_at_a_constant_cost_while_more_arrive(api, orders, undone):
    real = orders.start("orders")
    pipelines = Pipeline.objects.bulk_create(
        Pipeline(environment=orders.environment, name=f"p{count}", version=real.version)
        for count in range(200)
    )
    # Seven at a time share their moment, so pages end within ties.
    made = {
        "id": "printf('%032x', n + 6 - n % 7 * 2)",
        "pipeline_id": f"{pipelines[0].pk} + n % 200",
        "number": "n / 200 + 1",
        "created_at": "datetime(1600000000 + n / 7, 'unixepoch')",
        "status": "CASE n % 200 WHEN 0 THEN 'failed' WHEN 1 THEN 'timed_out' ELSE 'succeeded' END",
    }
    columns = [field.column for field in Run._meta.fields]
    values = ", ".join(made.get(column, f"[{column}]") for column in columns)
    with connection.cursor() as cursor:
        cursor.execute(
            "WITH RECURSIVE counted(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n < 99999) "
            f"INSERT INTO runs_run ({', '.join(f'[{column}]' for column in columns)}) "
            f"SELECT {values} FROM counted, runs_run"
        )
    assert Run.objects.count() == 100_001

    api.call("ListRuns")  # a token's first use is recorded
    since = datetime.fromtimestamp(1600000000 + 99_500 // 7, UTC)
    cases = [
        ({"since": since.isoformat()}, Q(created_at__gte=since)),
        ({"statuses": ["RUN_STATUS_FAILED", "RUN_STATUS_TIMED_OUT"]}, Q(status__in=["failed", "timed_out"])),
        ({"pipeline": "p7"}, Q(pipeline=pipelines[7])),
    ]
    for filters, condition in cases:
        in_order = Run.objects.filter(condition).order_by("-created_at", "-id")
        expected = [str(pk) for pk in in_order.values_list("pk", flat=True)]
        pages, seen, costs = api.pages("ListRuns", "runs", pageSize=100, **filters), [], set()
        while len(seen) < len(expected):
            with CaptureQueriesContext(connection) as queries:
                seen += ids(next(pages))
            costs.add(len(queries))
            for pipeline in (pipelines[7], pipelines[8]):
                add_runs(pipeline, ["failed"])
        assert len(expected) >= 500
        assert (seen == expected, len(costs), next(pages, None)) == (True, 1, None), filters
