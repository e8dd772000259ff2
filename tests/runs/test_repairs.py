import json
import shlex

import pytest
from django.utils import timezone

from console.accounts.actors import CLI
from console.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from pipelines.tables.actions import reset_table
from pipelines.tables.models import Table
from runs.actions import cancel_run, clear_parameter_values
from runs.models import Attempt, PartitionResult, Run
from runs.repairs import Mode, Version, preview_repair, repair_run
from tests.api.callers import Caller
from tests.pages import client_of, read
from tests.projects import FAILING_SQL, asset

DAILY = {"kind": "time", "granularity": "daily", "start": "2026-01-01", "column": "day"}


def declare(shop, middle=FAILING_SQL, other="SELECT 1 AS n"):
    return shop.pipeline(
        "line",
        asset("gold.first", materialization="append"),
        asset("gold.middle", middle, dependsOn=["gold.first"]),
        asset("gold.last", "FROM gold.middle"),
        asset("gold.other", other),
    ).apply()


def repair(shop, run, **choices):
    new, _ = repair_run(Run.objects.get(pk=run.pk), actor=CLI, now=timezone.now(), **choices)
    shop.work(new)
    return new


def preview(run, **choices):
    return preview_repair(Run.objects.get(pk=run.pk), actor=CLI, **choices)


def statuses(run):
    return {task.name.removeprefix("gold."): task.status for task in run.tasks.all()}


def test_a_repair_runs_what_failed_and_its_downstream_and_skips_the_rest_with_a_link(shop, engineer):
    failed = declare(shop).run("line")
    again = repair(shop, failed)
    assert again.status == "failed"
    fixed = repair(declare(shop, "SELECT 2 AS n"), again, version=Version.CURRENT)
    assert statuses(fixed) == {
        "first": "skipped",
        "middle": "succeeded",
        "last": "succeeded",
        "other": "skipped",
    }
    assert (fixed.status, fixed.parent, fixed.root, fixed.trigger_kind) == (
        "succeeded",
        again,
        failed,
        "repair",
    )
    assert fixed.tasks.get(name="gold.first").done_by == failed
    assert set(Attempt.objects.filter(task__run=fixed).values_list("cause", flat=True)) == {"repair"}
    assert (shop.rows("FROM gold.first"), shop.rows("FROM gold.last")) == ([(1,)], [(2,)])
    page = client_of(engineer).get(fixed.get_absolute_url())
    assert page.context["selected"].task.name == "gold.middle"  # the first that ran, not one that was skipped


@pytest.mark.parametrize("version", Version)
def test_a_repair_keeps_the_partition_and_the_values_though_a_default_has_changed(shop, version):
    def declare_with(default, note):
        sql = "SELECT getvariable('rl_partition_start') AS day, "
        sql += "getvariable('region') AS region, getvariable('note') AS note FROM gold.gate"
        parameters = [
            {"name": "region", "type": "string", "default": default},
            {"name": "note", "type": "string", **note},
        ]
        shop.pipeline("days", asset("gold.days", sql), partitions=DAILY, parameters=parameters).apply()

    shop.pipeline("gate", asset("gold.gate"))
    declare_with("EU", {})
    failed = shop.run("days", partition_key="2026-03-21")
    assert failed.status == "failed"
    declare_with("US", {"default": "new"})
    shop.run("gate")
    assert repair(shop, failed, version=version).status == "succeeded"
    assert shop.rows("SELECT day::VARCHAR, region, note FROM gold.days") == [("2026-03-21", "EU", None)]
    assert PartitionResult.objects.get().status == "succeeded"


def test_repeating_an_append_comes_with_a_warning(shop):
    failed = declare(shop).run("line")
    assert preview(failed).warnings == ()
    for choices in ({"mode": Mode.ALL}, {"tasks": ["gold.first"]}):
        (warning,) = preview(failed, **choices).warnings
        assert "gold.first appends" in warning


def test_repairing_an_old_run_again_does_not_redo_what_its_first_repair_did(shop):
    shop.pipeline("gate", asset("gold.gate")).pipeline(
        "log", asset("gold.log", "FROM gold.gate", "append")
    ).apply()
    failed = shop.run("log")
    shop.run("gate")
    repair(shop, failed)
    with pytest.raises(FailedPrecondition, match="succeeded"):
        repair(shop, failed)
    assert shop.rows("FROM gold.log") == [(1,)]


def test_a_chosen_task_brings_what_it_needs_and_a_failure_left_out_is_not_shown_as_done(shop):
    failed = declare(shop, other=FAILING_SQL).run("line")
    declare(shop, "SELECT 2 AS n")
    partial = repair(shop, failed, tasks=["gold.last"], version=Version.CURRENT)
    assert statuses(partial) == {"first": "skipped", "middle": "succeeded", "last": "succeeded"}
    assert not partial.is_whole
    assert preview(failed).rerun == ("gold.other",)


def test_a_repair_is_refused_while_the_run_or_another_repair_of_it_goes_on(shop):
    run = declare(shop).start("line")
    with pytest.raises(FailedPrecondition, match="has not ended"):
        preview(run)
    shop.work(run)
    repair_run(run, actor=CLI, now=timezone.now())
    with pytest.raises(FailedPrecondition, match="a repair of the same run"):
        preview(run)


def test_a_repair_is_refused_for_a_viewer_an_unknown_task_or_cleared_values(shop, viewer):
    shop.pipeline("p", asset("gold.p", FAILING_SQL), parameters=[{"name": "who", "type": "string"}]).apply()
    failed = shop.run("p", parameters={"who": "x"})
    with pytest.raises(PermissionDenied):
        repair_run(failed, actor=viewer, now=timezone.now())
    with pytest.raises(InvalidArgument, match=r"gold\.q"):
        preview(failed, tasks=["gold.q"])
    clear_parameter_values(failed, actor=CLI, now=timezone.now())
    with pytest.raises(FailedPrecondition, match="cleared"):
        preview(failed)


def test_the_api_previews_starts_and_replays_a_repair(shop, engineer):
    api, failed = Caller.with_token(engineer), str(declare(shop).run("line").pk)
    assert api.call("RepairRun", runId=failed, validateOnly=True)["rerunTaskKeys"] == [
        "gold.middle",
        "gold.last",
    ]
    answer = api.call("RepairRun", runId=failed, mode="ALL", version="CURRENT", idempotencyKey="k")
    run = answer["run"]
    assert (run["rootRunId"], run["parentRunId"], run["trigger"]["repair"]) == (
        failed,
        failed,
        {"repairedRunId": failed},
    )
    assert "appends" in answer["warnings"][0]
    assert api.call("RepairRun", runId=failed, mode="ALL", version="CURRENT", idempotencyKey="k")["replayed"]
    assert [each["id"] for each in api.call("ListRuns", rootRunId=failed)["runs"]] == [run["id"], failed]


def test_the_console_starts_the_repair_that_it_previewed(shop, engineer):
    failed = declare(shop).run("line")
    address = f"/runs/{failed.pk}/repair/?scope=chosen&task=gold.other"
    assert "1 task will run" in read(engineer, address)
    for _ in range(2):
        response = client_of(engineer).post(address, {"key": "one click"})
    started = Run.objects.get(parent=failed)
    assert (response.url, statuses(started)["other"]) == (started.get_absolute_url(), "queued")


def test_the_start_form_takes_a_partition_and_shows_the_same_call_as_curl(shop, engineer):
    sql = "SELECT getvariable('rl_partition_start') AS day"
    shop.pipeline(
        "days", asset("gold.days", sql), partitions=DAILY, parameters=[{"name": "note", "type": "string"}]
    ).apply()
    client, address = client_of(engineer), "/projects/shop/dev/pipelines/days/start/"
    entered = {"partitionKey": "2026-03-08", "parameters.note": "it's $(x)"}
    command = shlex.split(client.post(address, {**entered, "curl": ""}).context["curl"])
    assert json.loads(command[-1])["parameters"] == {"note": "it's $(x)"}
    assert "before the pipeline" in client.post(address, {"partitionKey": "2025-01-01"}).content.decode()
    assert not Run.objects.exists()
    client.post(address, entered)
    assert Run.objects.get().partition_key == "2026-03-08"


def declare_staged(shop, out, materialization="snapshot"):
    stage = asset("gold.stage", "SELECT 1 AS id, getvariable('region') AS region", materialization)
    stage |= {"uniqueKey": ["id"]} if materialization == "merge" else {}
    return shop.pipeline(
        "staged",
        stage,
        asset("gold.log", "FROM gold.stage", "append"),
        asset("gold.out", out, dependsOn=["gold.stage"]),
        parameters=[{"name": "region", "type": "string"}],
    ).apply()


@pytest.mark.parametrize("newer_has_ended", [True, False])
def test_a_snapshot_that_a_newer_run_replaces_is_made_again_and_its_append_is_not(shop, newer_has_ended):
    failed = declare_staged(shop, FAILING_SQL).run("staged", parameters={"region": "EU"})
    (shop.run if newer_has_ended else shop.start)("staged", parameters={"region": "US"})
    declare_staged(shop, "SELECT region FROM gold.stage")
    assert "Run #2 writes gold.stage too" in " ".join(preview(failed, version=Version.CURRENT).warnings)
    assert repair(shop, failed, version=Version.CURRENT).status == "succeeded"
    assert shop.rows("FROM gold.out") == [("EU",)]
    assert shop.rows("SELECT region FROM gold.log ORDER BY ALL") == [("EU",), ("US",)]


def test_a_skipped_merge_that_a_newer_run_wrote_comes_with_a_warning(shop):
    failed = declare_staged(shop, FAILING_SQL, "merge").run("staged", parameters={"region": "EU"})
    shop.run("staged", parameters={"region": "US"})
    assert preview(failed).warnings == (
        "gold.stage is skipped, and is read with what run #2 merged into it.",
    )


def test_a_task_whose_table_was_reset_runs_again(shop):
    failed = declare(shop).run("line")
    reset_table(Table.objects.get(name="gold.first"), confirmed=True, actor=CLI)
    assert (preview(failed).rerun, preview(failed).warnings) == (
        ("gold.first", "gold.middle", "gold.last"),
        (),
    )


def test_a_repair_cancelled_before_it_began_undoes_no_success(shop):
    failed = declare(shop).run("line")
    cancel_run(
        repair_run(failed, mode=Mode.ALL, actor=CLI, now=timezone.now())[0], actor=CLI, now=timezone.now()
    )
    assert preview(failed).rerun == ("gold.middle", "gold.last")


@pytest.mark.parametrize("version", Version)
def test_a_run_from_before_the_partitions_cannot_be_repaired(shop, version):
    days = asset("gold.days", "SELECT DATE '2026-03-21' AS day")
    whole = shop.pipeline("days", days).apply().run("days")
    shop.pipeline("days", days, partitions=DAILY).apply()
    with pytest.raises(FailedPrecondition, match="partitions have changed"):
        preview(whole, mode=Mode.ALL, version=version)
