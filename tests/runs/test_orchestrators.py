"""The definitions for Airflow and Dagster, without either: the part that they share calls Headrace."""

import ast
import io
from datetime import UTC, date, datetime, timedelta

import pytest
from django.core.management import call_command

from pipelines.spec.partitions import partitions_of
from pipelines.spec.plans import PartitionsPlan
from runs.orchestrators.client import partition_keys
from tests.projects import FAILING_SQL, SLOW_SQL, asset
from tests.servers import wait_for

AWKWARD = "\"\"\"''' \\ {{ 1/0 }}\nimport é"


def dag(folder, *arguments, to="airflow"):
    """What the command printed."""
    output = io.StringIO()
    words = [str(folder.path), *arguments, "--to", to, "--out", str(folder.path.parent / "dags")]
    try:
        call_command("dag", *words, stdout=output, stderr=output)
    except SystemExit:
        return f"refused {output.getvalue()}"
    return output.getvalue()


def file_of(folder):
    return folder.path.parent / "dags" / "headrace_shop.py"


def shared_part(folder):
    """The names that the file defines before it imports its orchestrator."""
    text = file_of(folder).read_text()
    ast.parse(text)
    names = {}
    exec(text.partition("\nimport os\n")[0], names)
    return names


@pytest.mark.parametrize("to", ["airflow", "dagster"])
def test_pipelines_wait_for_those_that_they_read_even_through_one_left_out(folder, to):
    folder.pipeline("c", asset("gold.c"), description=AWKWARD, schedule={"cron": "@daily"})
    folder.pipeline("b", asset("gold.b", "FROM gold.c"))
    folder.pipeline("a", asset("gold.a", "FROM gold.b"))

    def needs():
        return [(name, each["needs"]) for name, each in shared_part(folder)["PROJECT"]["pipelines"].items()]

    assert "Headrace also starts c, by its schedule" in dag(folder, to=to)
    assert needs() == [("c", []), ("b", ["c"]), ("a", ["b"])]
    assert shared_part(folder)["PROJECT"]["pipelines"]["c"]["description"] == AWKWARD
    dag(folder, "a", "c", to=to)
    assert needs() == [("c", []), ("a", ["c"])]


def test_a_cycle_and_a_scheduled_required_parameter_are_refused_by_name(folder):
    folder.pipeline(
        "a", asset("gold.a", "FROM gold.b"), parameters=[{"name": "n", "type": "date", "required": True}]
    )
    folder.pipeline("b", asset("gold.b", "FROM gold.a"))

    assert "a reads gold.b, which b writes" in dag(folder)
    assert "a requires the parameter n" in dag(folder, "a", "--schedule", "@daily")
    assert not file_of(folder).exists()


def test_the_file_is_the_same_each_time_and_an_edited_one_is_kept(folder):
    folder.pipeline("a", asset("gold.a"))
    dag(folder)
    first = file_of(folder).read_text()
    assert dag(folder).startswith("Wrote")
    assert file_of(folder).read_text() == first

    file_of(folder).write_text(f"{first}# mine\n")

    assert dag(folder).startswith("refused")
    assert file_of(folder).read_text().endswith("# mine\n")


@pytest.mark.parametrize("granularity", ["hourly", "daily", "weekly", "monthly"])
def test_the_client_takes_the_partition_that_a_tick_would(granularity):
    zone = "UTC" if granularity == "hourly" else "America/New_York"
    plan = PartitionsPlan(kind="time", granularity=granularity, start=date(2025, 1, 1), timezone=zone)
    moments = [datetime(2025, 12, 20, tzinfo=UTC) + timedelta(hours=hours) for hours in range(2400)]

    assert [partition_keys(plan.model_dump(), moment) for moment in moments] == [
        [partitions_of(plan).default_key(moment)] for moment in moments
    ]


@pytest.mark.slow
def test_a_task_starts_once_repairs_when_tried_again_waits_when_held_and_cancels_when_stopped(
    folder, installation
):
    log = asset("gold.log", materialization="append")
    folder.pipeline("feed", log, asset("gold.last", FAILING_SQL, dependsOn=["gold.log"]))
    folder.pipeline("slow", asset("gold.slow", SLOW_SQL))
    server = installation.up(folder.path)
    token = installation.command("token", "create", "--service", "airflow", cwd=folder.path).stdout
    dag(folder)
    generated, said = shared_part(folder), []

    def task(pipeline, log=said.append):
        headrace = generated["Headrace"](server.address, token, generated["PROJECT"], log)
        return headrace.run_pipeline(pipeline, occasion="monday", moment=datetime.now(UTC), values={})

    def runs():
        return [
            status for (status,) in installation.records("SELECT status FROM runs_run ORDER BY created_at")
        ]

    def stop_at(words):
        def log(line):
            if words in line:
                raise SystemExit(line)

        return log

    with pytest.raises(generated["HeadraceError"], match=r"gold\.last: .*out of chain oil"):
        task("feed")
    folder.pipeline("feed", log, asset("gold.last", dependsOn=["gold.log"]))
    wait_for(lambda: server.output.count("Applied") > 1)
    [repair] = task("feed")
    assert [each["status"] for each in repair["tasks"]] == ["TASK_STATUS_SKIPPED", "TASK_STATUS_SUCCEEDED"]
    assert task("feed")[0]["id"] == repair["id"]
    assert runs() == ["failed", "succeeded"]

    with pytest.raises(SystemExit):
        task("slow", stop_at("running"))
    wait_for(lambda: runs()[2:] == ["cancelled"])

    installation.command("hold", "place", "--reason", "flooded towpath", cwd=folder.path)
    with pytest.raises(SystemExit, match="flooded towpath"):
        task("slow", stop_at("held"))
    assert token.strip() not in "".join(said)
