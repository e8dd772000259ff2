import hashlib
import re
from datetime import date, timedelta
from pathlib import Path

import pytest

from pipelines.spec.plans import (
    AutomationPlan,
    Column,
    PartitionField,
    PartitionsPlan,
    ProjectPlan,
    SchedulePlan,
    WebhookPlan,
)
from tests.pipelines.spec.projects import (
    PIPELINE,
    TABLE,
    asset,
    beside,
    compiled,
    marked,
    only_finding,
    pipeline,
    plan_of,
    rules_of,
    table,
)

UPSTREAM = pipeline("assets: [{name: raw.orders, materialization: append, sql: SELECT 1}]", name="load")


def test_one_pipeline_file_is_a_project_whose_results_decide_the_columns():
    compilation = compiled(pipeline())
    [only_asset] = compilation.plan.pipelines[0].assets

    assert (compilation.plan.layers, compilation.plan.tables, only_asset.table) == ((), (), None)
    assert (only_asset.operation_class, only_asset.timeout) == ("OVERWRITE", timedelta(hours=1))
    assert compilation.table_locations == {"gold.orders": (PIPELINE, 5)}


def test_an_asset_carries_its_declared_table_with_canonical_types():
    compilation = compiled(
        pipeline()
        | table("""
            columns: [{name: id, type: BIGINT, required: true}, {name: at, type: datetime}]
            partitionBy: [month(at), id]
            sortBy: [at]
        """)
    )
    declared = compilation.plan.pipelines[0].assets[0].table

    assert compilation.plan.tables == (declared,)
    assert declared.columns == (
        Column(name="id", type="integer", required=True),
        Column(name="at", type="timestamp"),
    )
    assert declared.partition_by == (
        PartitionField(column="at", transform="month"),
        PartitionField(column="id"),
    )
    assert compilation.table_locations == {"gold.orders": (TABLE, 5)}
    assert ProjectPlan.model_validate_json(compilation.plan.model_dump_json()) == compilation.plan


def test_dependencies_and_sources_are_inferred_from_the_sql_and_a_self_read_is_no_cycle():
    files = UPSTREAM | pipeline("""
        assets:
        - {name: gold.c, materialization: append, dependsOn: [gold.b], sql: "FROM GOLD.A, gold.c"}
        - {name: gold.a, materialization: append, sql: WITH b AS (FROM raw.orders) FROM b}
        - {name: gold.b, materialization: append, sql: SELECT 1}
    """)
    sales = plan_of(files).pipelines[1]

    assert [each.depends_on for each in sales.assets] == [("gold.b", "gold.a"), (), ()]
    assert sales.assets[0].reads == ("gold.a", "gold.c")
    assert sales.sources == ("raw.orders",)


def test_every_file_under_files_is_in_the_plan_whatever_its_name():
    files = asset("sql: FROM read_csv('files/**/*.csv')") | beside(
        {"files/Q1 Sales.csv": "a", "notes.txt": "b"}
    )
    assert plan_of(files).pipelines[0].data_files == {"files/Q1 Sales.csv": hashlib.sha256(b"a").hexdigest()}


def test_all_mistakes_are_reported_at_once_even_beside_one_of_shape():
    files = (
        table("columns:\n- {name: id, type: money} # here\n- {name: day, type: date}\nsortBy: [dya] # here")
        | beside({"a.sql": "SELECT\n  getvariable('nope') -- here\nFROM gold.missing -- here"})
        | pipeline("""
            tags: finance # here
            assets:
            - just text # here
            - name: gold.orders
              materialization: [merge] # here
              retries: {maxAttempts: many} # here
              dependsOn:
              - [nested] # here
              - gold.nowhere # here
              sqlFile: a.sql
        """)
    )
    assert [(finding.file, finding.line) for finding in compiled(files).findings] == marked(files)


def test_a_file_that_does_not_parse_is_not_blamed_on_the_files_that_refer_to_it():
    reader = asset("sql: FROM raw.orders")
    assert rules_of(reader | {"pipelines/load/pipeline.yaml": "a: b: c"}) == ["yaml-syntax"]
    assert rules_of(table() | pipeline() | {TABLE: "a: b: c"}) == ["yaml-syntax"]


@pytest.mark.parametrize(
    "written",
    [
        "|\n  SELECT 'é😀',\n\n    MISTAKE,\n    2",
        "&shared |- # a comment\n\n  SELECT 1,\n    MISTAKE,\n    2\n\n# another",
        ">\n  SELECT 1,\n  MISTAKE,\n  2",
        "SELECT 1,\n  MISTAKE,\n  2",
        "\n  SELECT 1,\n  MISTAKE",
        '"SELECT 1,\n  MISTAKE,\n  \\"a\\",\\n\\t\\"\\u00e9\\",\n  2"',
        "'SELECT 1,\n  QUOTED,\n  ''a'', ''b'', ''c'', ''d'', ''e'', ''f'', ''g'', ''h'''",
    ],
    ids=["literal", "anchored", "folded", "plain", "plain below", "double-quoted", "single-quoted"],
)
@pytest.mark.parametrize(
    ("mistake", "rule"),
    [("getvariable('x')", "variable-undeclared"), ("(FROM gold.x)", "table-unknown"), ("3 4", "sql-syntax")],
)
def test_a_mistake_in_inline_sql_is_reported_at_its_own_line(written, mistake, rule):
    [text] = asset(f"sql: {written}", "description: é😀").values()
    [line] = [
        number for number, each in enumerate(text.split("\n"), 1) if "MISTAKE" in each or "QUOTED" in each
    ]
    text = text.replace("MISTAKE", mistake).replace("QUOTED", mistake.replace("'", "''"))

    finding = only_finding({PIPELINE: text})

    assert (finding.rule, finding.line) == (rule, line)


def test_sql_that_does_not_parse_is_reported_in_its_file():
    finding = only_finding(
        asset("sqlFile: ./models//a.sql") | beside({"models/a.sql": "-- é\r\nSELECT 1,\r\n3 4"})
    )
    assert (finding.file, finding.line, finding.rule) == ("pipelines/sales/models/a.sql", 3, "sql-syntax")


def test_a_table_written_without_its_layer_is_suggested_in_full():
    assert only_finding(UPSTREAM | asset("sql: FROM orders\nname: gold.a")).remedy.startswith(
        "Did you mean raw.orders?"
    )


@pytest.mark.parametrize(
    "written", ["|\n  SELECT 1 -- one\n  LIMIT 1", ">\n  SELECT '--'\n  LIMIT 1 -- last", "SELECT 1 -- one"]
)
def test_a_comment_that_swallows_no_line_is_accepted(written):
    assert rules_of(asset(f"sql: {written}")) == []


def test_a_dbt_template_is_told_what_to_write_instead():
    assert "getvariable" in only_finding(asset("sql: SELECT * FROM {{ ref('orders') }}")).remedy


def test_separate_cycles_are_each_reported():
    pairs = ("ab", "ba", "cd", "dc")
    assets = "".join(f"\n- {{name: gold.{a}, materialization: append, sql: FROM gold.{b}}}" for a, b in pairs)
    assert rules_of(pipeline(f"assets:{assets}")) == ["dependency-cycle"] * 2


def test_the_platform_variables_of_a_run_need_no_declaration():
    sql = "SELECT getvariable('rl_run_id'), getvariable('rl_environment'), getvariable('rl_scheduled_for')"
    assert rules_of(asset(f"sql: {sql}")) == []


def test_a_partition_variable_needs_partitions_that_have_it():
    static = "partitions: {kind: static, values: [a]}"

    assert (
        rules_of(asset("sql: SELECT getvariable('rl_partition_key')\nmaterialization: append", static)) == []
    )
    assert rules_of(
        asset("sql: SELECT getvariable('rl_partition_start')\nmaterialization: append", static)
    ) == ["variable-undeclared"]
    assert rules_of(asset("sql: SELECT getvariable('rl_partition_key')")) == ["variable-undeclared"]


def test_schedules_partitions_and_triggers_reach_the_plan():
    files = UPSTREAM | pipeline("""
        sources: [{table: raw.orders}]
        schedule: {cron: 0 0 * JUL WED, timezone: Europe/London, maxConcurrentRuns: 2}
        partitions: {kind: time, granularity: daily, start: 2026-01-01, column: day}
        automation: {condition: eager, maxWait: 30m}
        parameters: [{name: a, type: boolean}, {name: b, type: integer}]
        triggers:
          webhooks:
          - {name: paid, parameters: {a: {from: /a~1b/0}, b: {value: 7}}, limits: {activeRuns: 2}}
    """)
    plan = plan_of(files).pipelines[1]

    assert plan.schedule == SchedulePlan(
        cron="0 0 * JUL WED", timezone="Europe/London", max_concurrent_runs=2
    )
    assert plan.partitions == PartitionsPlan(
        kind="time", granularity="daily", start=date(2026, 1, 1), column="day"
    )
    assert plan.automation == AutomationPlan(
        condition="eager", watches=("raw.orders",), watches_defaulted=True, max_wait=timedelta(minutes=30)
    )
    assert plan.webhooks == (
        WebhookPlan(name="paid", pointers={"a": "/a~1b/0"}, constants={"b": "7"}, active_runs=2),
    )


@pytest.mark.parametrize(("layer", "findings"), [("gold", 0), ("glod", 999)], ids=["valid", "all wrong"])
def test_a_chain_of_a_thousand_assets_is_validated_whole(layer, findings):
    assets = ["- {name: gold.t0, materialization: snapshot, sql: SELECT 1 AS id}"] + [
        f"- {{name: gold.t{n + 1}, materialization: snapshot, sql: SELECT id + 1 AS id FROM {layer}.t{n}}}"
        for n in range(999)
    ]
    files = pipeline("\n".join(["assets:", *assets]))
    assert len(compiled(files).findings) == findings


def test_the_examples_in_the_manual_are_one_valid_project():
    page = (Path(__file__).parents[3] / "docs/format.md").read_text()
    files = {path: text for text, path in re.findall(r"```\w+\n((?:#|--) (\S+)\n.*?)```", page, re.DOTALL)}
    [plan] = plan_of(files | {"pipelines/daily-revenue/files/orders.csv": "id"}).pipelines
    assert [each.depends_on for each in plan.assets] == [(), ("shop.orders",)]


@pytest.mark.parametrize(
    ("lines", "rule"),
    [
        (
            "schedule: {cron: '@daily'}\nautomation: {condition: on_cron, debounce: 1m}",
            "field-not-applicable",
        ),
        (
            "schedule: {cron: '@daily', overlap: cancel_previous}\n"
            "partitions: {kind: time, granularity: daily, start: 2026-01-01, column: n, dependsOnPast: true}",
            "field-not-applicable",
        ),
        (
            "partitions: {kind: static, values: [a]}\ntriggers: {webhooks: [{name: w}]}",
            "partition-key-unsupplied",
        ),
    ],
)
def test_a_way_of_starting_that_could_not_work_is_refused(lines, rule):
    assets = "- {name: gold.a, materialization: append, sql: FROM raw.b}"
    other = "- {name: raw.b, materialization: append, sql: SELECT 1 AS n}"
    files = pipeline("\n".join([lines, "assets:", assets, other]))
    assert rule in [finding.rule for finding in compiled(files).findings]
