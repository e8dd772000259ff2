"""Each rule, by a project that breaks it alone, on the line marked `here` or else on a file's first."""

import re
from pathlib import Path

import pytest

import pipelines.spec
from pipelines.spec import layout, routing
from tests.pipelines.spec.projects import (
    PIPELINE,
    asset,
    beside,
    compiled,
    flow,
    marked,
    pipeline,
    resource,
    rules_of,
    table,
)

SOURCE = Path(pipelines.spec.__file__).parent
VOLUME = {"volumes/gold/pos/landing.yaml": resource("Volume", "landing")}
CONNECTION = {"connections/shop.yaml": resource("Connection", "shop", "type: sqlite\nurl: sqlite:///shop.db")}
SCRIPT = beside({"python/a.py": "def run(ctx): ..."})
OTHER = pipeline("assets: [{name: gold.other, materialization: append, sql: SELECT 1}]", name="other")
FROM_FLOW = asset("sqlFile: models/a.sql\nflow: flows/a.yaml")
DAILY = "kind: time, granularity: daily, start: 2026-01-01"


def edited(old, new):
    return {PIPELINE: pipeline()[PIPELINE].replace(old, new)}


def here(line):
    return pipeline(f"{line} # here")


def on_asset(line):
    return asset(f"{line} # here")


def parameter(fields):
    return here(f"parameters: [{{name: p, {fields}}}]")


def webhook(mapping, declaration="type: enum, values: [a]"):
    hook = f"triggers: {{webhooks: [{{name: w, parameters: {{{mapping}}}}}]}} # here"
    return pipeline(f"parameters: [{{name: p, {declaration}}}]\n{hook}")


def storage_rule(lines):
    rule = resource("StorageRule", "r", f"volume: gold.pos.landing\npipeline: sales\n{lines} # here")
    return VOLUME | pipeline("parameters: [{name: p, type: string}]") | {"storagerules/r.yaml": rule}


def many(template, count):
    return "[" + ", ".join(template.replace("N", str(number)) for number in range(count)) + "]"


BROKEN = {
    "asset-body": [
        asset("sql: SELECT 1\nsqlFile: a.sql # here") | beside({"a.sql": "SELECT 1"}),
        here("assets: [{name: gold.orders, materialization: append}]"),
    ],
    "asset-format": [table("routing: {format: hudi}") | on_asset("name: gold.orders")],
    "case-input-missing": [
        OTHER
        | asset("sql: FROM gold.other")
        | beside({"tests/a.yaml": resource("Case", "a", "expect: [{table: gold.orders, rows: []}] # here")})
    ],
    "load-expression": [
        VOLUME | on_asset("load: {volume: gold.pos.landing, filter: 'row_number() OVER () > 1'}")
    ],
    "load-pattern-shared": [
        VOLUME
        | pipeline("""
            assets:
            - {name: gold.a, materialization: append, load: {volume: gold.pos.landing, pattern: a}}
            - {name: gold.b, materialization: append, load: {volume: gold.pos.landing}} # here
        """)
    ],
    "asset-table": [table() | on_asset("name: gold.order")],
    "automation-cycle": [
        asset("sql: FROM gold.other", "automation: {condition: eager} # here")
        | pipeline(
            "automation: {condition: eager} # here\n"
            "assets: [{name: gold.other, materialization: append, sql: FROM gold.orders}]",
            name="other",
        ),
        here("automation: {condition: eager, assets: [gold.orders]}"),
    ],
    "automation-needs-schedule": [OTHER | here("automation: {condition: on_cron, assets: [gold.other]}")],
    "automation-watches-nothing": [here("automation: {condition: eager}")],
    "check-unknown": [on_asset("checks: [{type: nonnull}]")],
    "code-step-runtime": [
        SCRIPT | asset("pythonFile: python/a.py\nmaterialization: append\ncode: {runtime: vm} # here")
    ],
    "code-step-write": [
        SCRIPT | asset("pythonFile: python/a.py\nmaterialization: snapshot # here"),
        SCRIPT | asset("pythonFile: python/a.py # here\nmaterialization: append", "routing: {format: hudi}"),
    ],
    "column-type": [table("columns: [{name: a, type: money}] # here")],
    "column-unknown": [
        table("sortBy: [dya] # here"),
        table("partitionBy: [month(dya)] # here"),
        table("access: {columns: [{column: x, visibleTo: [group:a]}]} # here"),
        table() | asset("materialization: merge\nuniqueKey: [key] # here"),
        table() | on_asset("checks: [{type: not_null, column: x}]"),
        table() | on_asset("checks: [{type: referential_integrity, column: id, references: gold.orders.x}]"),
        table() | here(f"partitions: {{{DAILY}, column: x}}"),
    ],
    "column-unsuitable": [
        table()
        | on_asset("checks: [{type: referential_integrity, column: id, references: gold.orders.day}]"),
        asset("materialization: scd2\nuniqueKey: [id]\norderBy: valid_to # here"),
        table("partitionBy: [hour(day)] # here"),
        table("sortBy: [tags] # here"),
        table() | here(f"partitions: {{{DAILY}, column: id}}"),
        table() | on_asset("checks: [{type: freshness, column: id, maxAge: 1h}]"),
    ],
    "concurrency-needs-partitions": [here("schedule: {cron: '@daily', maxConcurrentRuns: 2}")],
    "cron-invalid": [here("schedule: {cron: 0 0 31 2 *}")],
    "dependency-cycle": [
        pipeline("""
            assets:
            - {name: gold.a, materialization: append, sql: FROM gold.b} # here
            - {name: gold.b, materialization: append, sql: SELECT 1, dependsOn: [gold.a]} # here
        """)
    ],
    "dependency-on-self": [on_asset("dependsOn: [gold.orders]")],
    "dependency-unknown": [OTHER | on_asset("dependsOn: [gold.other]")],
    "design-doc-path": [here("designDoc: README.md")],
    "duplicate-entry": [
        on_asset("rules: [BR-4, BR-4]"),
        here(f"assets: {many('{name: gold.a, materialization: append, sql: SELECT 1}', 2)}"),
        here("parameters: [{name: p, type: date}, {name: p, type: date}]"),
        parameter("type: enum, values: [a, a]"),
        here("triggers: {webhooks: [{name: w}, {name: w}]}"),
        table("columns: [{name: id, type: int}, {name: ID, type: int}] # here"),
    ],
    "duplicate-key": [pipeline("owner: a\nowner: b # here")],
    "duration-invalid": [here("runTimeout: 1d"), here("queueTimeout: 90"), here("runTimeout: 99999999h")],
    "engine-not-in-train": [here("routing: {format: iceberg, engine: spark, train: 2026.10}")],
    "connection-password": [
        {
            "connections/shop.yaml": resource(
                "Connection", "shop", "type: postgres\nurl: postgresql://a:b@db/shop # here"
            )
        }
    ],
    "connection-url": [
        {
            "connections/shop.yaml": resource(
                "Connection", "shop", "type: postgres\nurl: mysql://db/shop # here"
            )
        }
    ],
    "python-run": [
        asset("pythonFile: a.py\nmaterialization: append") | beside({"a.py": "\ndef run(): ... # here"})
    ],
    "python-syntax": [
        asset("pythonFile: a.py\nmaterialization: append") | beside({"a.py": "\ndef run(ctx) # here"})
    ],
    "variable-undefined": [
        {"volumes/gold/pos/landing.yaml": resource("Volume", "landing", "path: ${ROOT}/in # here")}
    ],
    "volume-path": [
        {"volumes/gold/pos/landing.yaml": resource("Volume", "landing", r"path: data\landing # here")},
        {"volumes/gold/pos/landing.yaml": resource("Volume", "landing", "path: gs://a/b # here")},
    ],
    "sql-not-portable": [
        asset("sql: SELECT hash(1) AS id # here", "routing: {format: iceberg, engine: spark}")
    ],
    "check-expression": [
        on_asset(f'checks: [{{type: expression, sql: "{sql}"}}]')
        for sql in ("unnest(tags) <> ''", "COLUMNS(*) IS NOT NULL", "id > 0), (id < 5")
    ],
    "engine-not-permitted": [
        here("routing: {format: hudi, engine: duckdb}"),
        here("routing: {format: ducklake, engine: spark}"),
        asset("sql: FROM gold.other", "routing: {format: iceberg, engine: spark} # here")
        | {path: text.replace("iceberg", "ducklake") for path, text in OTHER.items()},
    ],
    "engine-unknown": [here("routing: {format: iceberg, engine: trino}")],
    "exactly-one": [
        webhook("p: {from: /a, value: a}"),
        on_asset("export: {format: csv}"),
        CONNECTION | on_asset("extract: {connection: shop}"),
    ],
    "field-not-applicable": [
        here("schedule: {cron: '@daily', maxQueuedRuns: 3}"),
        on_asset("uniqueKey: [id]"),
        on_asset("orderBy: id"),
        on_asset("deleteColumn: gone"),
        asset("pythonFile: python/a.py\nmaterialization: append\nretries: {maxAttempts: 2} # here") | SCRIPT,
        on_asset("code: {retrySafe: true}"),
        on_asset("checks: [{type: not_null, column: id, max: 1}]"),
        parameter("type: integer, pattern: a"),
        parameter("type: string, min: a"),
        asset("materialization: append", "partitions: {kind: static, values: [a], column: day} # here"),
        here(f"partitions: {{{DAILY}, column: day, values: [a]}}"),
        table("routing: {format: iceberg, train: 2026.12} # here"),
    ],
    "field-required": [
        here("assets: []"),
        on_asset("materialization: merge"),
        here("schedule: {paused: true}"),
        here("partitions: {dependsOnPast: true}"),
        here(f"partitions: {{{DAILY}}}"),
        asset("materialization: append", "partitions: {kind: static, values: []} # here"),
        parameter("type: enum"),
        on_asset("checks: [{type: range, column: id}]"),
        table("columns: [] # here"),
    ],
    "file-misplaced": [
        {path: "kind: Pipeline"}
        for path in (
            "pipeline.yaml",
            "pipelines/a.yaml",
            "pipelines/a/pipeline.yml",
            "tables/a.yaml",
            "layers/a.yml",
        )
    ],
    "file-missing": [
        on_asset("sqlFile: models/a.sql"),
        here("designDoc: DESIGN.md"),
        on_asset("sql: FROM read_csv('files/*.csv')") | beside({"files/deeper/a.csv": "a"}),
    ],
    "file-name": [on_asset("sqlFile: models/Orders.sql") | beside({"models/Orders.sql": "SELECT 1"})],
    "file-not-text": [
        {PIPELINE: pipeline()[PIPELINE].encode("utf-16")},
        asset("sqlFile: a.sql") | beside({"a.sql": "SELECT 'é'".encode("cp1252")}),
    ],
    "file-path": [
        on_asset(f"sqlFile: {path}")
        for path in ("../b/a.sql", "/a.sql", "files/a.sql", "a.txt", "m\\a.sql", "''")
    ],
    "file-too-big": [on_asset("sqlFile: a.sql") | beside({"a.sql": "SELECT 1".ljust(256 * 1024 + 1)})],
    "flow-path": [
        asset("sqlFile: models/a.sql\nflow: flows/b.yaml # here") | beside({"models/a.sql": "SELECT 1"})
    ],
    "flow-unreadable": [
        FROM_FLOW | flow(spec)
        for spec in (
            "flows: [] # here",
            "flows: [SELECT 1] # here",
            "flows: [{sql: SELECT 1, when: never}] # here",
            "flows: [{sql: SELECT 1}]\nviews: [{name: a b, sql: SELECT 1}] # here",
            "flows: [{sql: SELECT 1}]\nviews:\n- {name: v, sql: SELECT 1}\n- {name: V, sql: SELECT 2} # here",
        )
    ],
    "model-differs": [
        FROM_FLOW | flow() | beside({"models/a.sql": "SELECT 2 AS id"}),
        FROM_FLOW | beside({"flows/a.yaml": resource("Flow", "a", "flows: [{sql: SELECT 1}]")}),
    ],
    "format-required": [
        here("routing: {engine: duckdb}"),
        table("routing: {} # here"),
        edited("  routing:", "  routing: # here\n#"),
    ],
    "format-unknown": [here("routing: {format: delta}")],
    "kind-mismatch": [edited("kind: Pipeline", "kind: Table # here")],
    "layer-undeclared": [{"tables/gold/a.yaml": resource("Table", "a", "columns: [{name: a, type: int}]")}],
    "materialization-unknown": [on_asset("materialization: Snapshot")],
    "max-wait-too-short": [
        OTHER | here("automation: {condition: eager, assets: [gold.other], maxWait: 1m}"),
        storage_rule("batch: {quiet: 1m, maxWait: 30s}"),
    ],
    "name-invalid": [
        on_asset("name: orders"),
        on_asset("name: gold._files.a"),
        on_asset("rules: [two words]"),
        here("parameters: [{name: Region, type: date}]"),
        here("triggers: {webhooks: [{name: a_b}]}"),
        pipeline(name="Sales"),
    ],
    "name-mismatch": [edited("{name: sales}", "{name: orders} # here")],
    "name-reserved": [
        on_asset("name: main.orders"),
        on_asset("name: gold.main.orders"),
        here("parameters: [{name: rl_day, type: date}]"),
        {"layers/temp.yaml": resource("Layer", "temp")},
    ],
    "operation-class-mismatch": [
        on_asset("operationClass: INSERT"),
        on_asset("operationClass: PARTITION_OVERWRITE"),
    ],
    "operation-class-unknown": [on_asset("operationClass: overwrite")],
    "out-of-range": [
        *(
            here(f"retries: {{{field}}}")
            for field in ("maxAttempts: 0", "maxAttempts: 11", "multiplier: 0.5")
        ),
        here("retries: {multiplier: 1e999}"),
        here("retries: {jitter: 1.1}"),
        here("runTimeout: 0s"),
        here("budget: {monthlyUsd: -1}"),
        here("schedule: {cron: '@daily', jitter: 5m1s}"),
        here("triggers: {webhooks: [{name: w, limits: {startsPerHour: 31}}]}"),
        here("triggers: {webhooks: [{name: w, limits: {activeRuns: 6}}]}"),
        asset("timeout: 25h # here", "runTimeout: 48h"),
        on_asset("checks: [{type: range, column: id, min: 10, max: 9}]"),
        parameter("type: string, maxLength: 4097"),
        parameter("type: decimal, scale: 10"),
        parameter(f"type: enum, values: [{'a' * 257}]"),
    ],
    "parameter-bounds": [parameter("type: integer, min: 10, max: 9"), parameter("type: date, min: 20260701")],
    "parameter-constant": [webhook("p: {value: b}")],
    "parameter-default": [
        parameter("type: integer, default: 1_0"),
        parameter("type: integer, max: 5, default: 6"),
        parameter("type: enum, values: [a], default: b"),
        parameter("type: string, required: true, default: a"),
    ],
    "parameter-secret": [parameter("type: string, secretRef: key")],
    "parameter-type": [parameter("type: float")],
    "parameter-unconstrained": [
        webhook("p: {from: /a}", "type: string"),
        webhook("p: {from: /a}", "type: integer, min: 0"),
    ],
    "parameter-unknown": [webhook("q: {value: a}")],
    "parameter-unsupplied": [
        webhook("", "type: date, required: true"),
        pipeline("schedule: {cron: '@daily'}\nparameters: [{name: p, type: date, required: true}] # here"),
    ],
    "partition-key-unsupplied": [
        asset(
            "materialization: append",
            "partitions: {kind: static, values: [a]}\nschedule: {cron: '@daily'} # here",
        )
    ],
    "partition-timezone": [
        here(
            "partitions: {kind: time, granularity: hourly, start: 2026-01-01, column: a, timezone: Asia/Baku}"
        )
    ],
    "partition-transform": [table("partitionBy: [week(day)] # here")],
    "pattern-invalid": [
        parameter("type: string, pattern: '(?=a)'"),
        parameter(f"type: string, pattern: {'a' * 257}"),
    ],
    "pipeline-file-missing": [beside({"models/a.sql": "SELECT 1"})],
    "pointer-invalid": [
        *(webhook(f"p: {{from: '{pointer}'}}") for pointer in ("a", "", "/a/-", "/a~2", "/a" * 17)),
        storage_rule("parameters: {p: {from: /objects/0/key}}"),
    ],
    "project-empty": [{}],
    "resource-unknown": [
        on_asset("load: {volume: a.b.c}"),
        on_asset("extract: {connection: shop, table: a}"),
    ],
    "retry-intervals": [here("retries: {maxInterval: 10s}"), on_asset("retries: {initialInterval: 11m}")],
    "source-is-asset": [here("sources: [{table: gold.orders}]")],
    "sql-catalog-access": [on_asset("sql: FROM information_schema.tables")],
    "sql-empty": [on_asset("sql: ''")],
    "sql-file-as-table": [on_asset("sql: FROM 'files/a.csv'")],
    "sql-file-path": [on_asset("sql: FROM read_csv('../a.csv')")],
    "sql-folded-comment": [asset("sql: >\n  FROM range(9) -- here\n  WHERE range > 5")],
    "sql-function-refused": [on_asset("sql: FROM glob('*')")],
    "sql-is-a-path": [on_asset("sql: models/orders.sql")],
    "sql-multiple-statements": [on_asset("sql: SELECT 1; SELECT 2")],
    "sql-not-select": [on_asset("sql: DELETE FROM gold.orders")],
    "sql-placeholder": [on_asset("sql: SELECT $region")],
    "sql-syntax": [
        on_asset("sql: SELECT 1 FROM"),
        on_asset("checks: [{type: expression, sql: a <= }]"),
        table("access: {rows: [{to: [group:a], where: a =}]} # here"),
    ],
    "sql-variable-not-literal": [on_asset("sql: SELECT getvariable(region)")],
    "table-two-writers": [pipeline(name="earlier") | on_asset("name: gold.orders")],
    "table-unknown": [on_asset("sql: FROM gold.order"), table() | here("sources: [{table: gold.x}]")],
    "table-unpartitioned": [
        table() | on_asset("materialization: partition_overwrite"),
        table() | asset("name: gold.orders # here", "partitions: {kind: static, values: [a]}"),
        asset("name: gold.orders # here", "partitions: {kind: static, values: [a]}"),
    ],
    "timeout-exceeds-run": [asset("timeout: 2h # here", "runTimeout: 90m")],
    "timezone-unknown": [
        here(f"schedule: {{cron: '@daily', timezone: {zone}}}") for zone in ("EST", "Local", "Europe/Londn")
    ],
    "too-many-assets": [here(f"assets: {many('{}', 1001)}")],
    "too-many-entries": [
        here(f"parameters: {many('{name: pN, type: date}', 33)}"),
        parameter(f"type: enum, values: {many('N', 65)}"),
        here(f"triggers: {{webhooks: {many('{name: wN}', 17)}}}"),
    ],
    "train-out-of-support": [here("routing: {format: iceberg, train: 2026.09}")],
    "train-pin-is-a-family": [here("routing: {format: iceberg, train: 2026.12.3}")],
    "train-unknown": [here("routing: {format: iceberg, train: 2031.01}")],
    "unknown-key": [here("ownr: me"), on_asset("depends_on: []")],
    "unsupported-api-version": [edited("v1alpha1", "v1 # here")],
    "value-unknown": [
        here("schedule: {cron: '@daily', catchup: some}"),
        here("onQualityFailure: ignore"),
        here("routing: {format: iceberg, consumers: [{name: a, access: own}]}"),
    ],
    "variable-undeclared": [
        on_asset("sql: SELECT getvariable('region')"),
        on_asset("sql: SELECT getvariable('rl_day')"),
    ],
    "wrong-type": [
        table() | on_asset("checks: [{type: range, column: day, min: 5}]"),
        here("tags: finance"),
        here("tags: [[a]]"),
        here("owner: [a]"),
        here("retries: 3"),
        here("retries: {maxAttempts: 1_0}"),
        here("retries: {multiplier: inf}"),
        here("retries: {retryOnTimeout: yes}"),
        here("partitions: {kind: time, granularity: daily, column: a, start: 20260701}"),
        edited("{name: sales}", "{name: sales, labels: {a: [b]}} # here"),
    ],
    "yaml-alias": [here("owner: *nobody"), here("tags: &loop [*loop]")],
    "yaml-alias-expansion": [here(f"tags: [&a {many('N', 999)}, {many('*a', 201)}]")],
    "yaml-merge": [here("<<: text")],
    "yaml-multiple-documents": [{PIPELINE: pipeline()[PIPELINE] + "---\nkind: Table # here\n"}],
    "yaml-not-a-mapping": [{PIPELINE: ""}, {PIPELINE: "- a"}],
    "yaml-syntax": [
        here("owner: a: b"),
        here("owner: \x07"),
        {PIPELINE: "a:\n\tb: c # here"},
        {PIPELINE: "a: 'b # here\n\nc"},
    ],
    "yaml-tag": [here("owner: !env OWNER")],
    "yaml-too-big": [pipeline("description: " + "a" * 2**20)],
    "yaml-too-deep": [here("tags: " + "[" * 40 + "]" * 40)],
}


@pytest.mark.parametrize(
    ("rule", "files"),
    [
        pytest.param(rule, files, id=f"{rule}-{number}")
        for rule, projects in BROKEN.items()
        for number, files in enumerate(projects)
    ],
)
def test_one_mistake_gives_one_finding_at_its_line_with_a_remedy(rule, files):
    compilation = compiled(files)

    [finding] = compilation.findings
    assert finding.rule == rule
    assert (finding.file, finding.line) in (marked(files) or [(finding.file, 1)])
    assert finding.message.endswith(".")
    assert finding.remedy.endswith(".")
    assert compilation.plan is None


@pytest.mark.parametrize("files", [table(), pipeline()], ids=["declared", "quick start"])
def test_a_table_that_exists_keeps_its_format(files):
    assert compiled(files, existing_formats={"gold.orders": "iceberg"}).findings == ()
    [finding] = compiled(files, existing_formats={"gold.orders": "hudi"}).findings
    assert finding.rule == "format-is-immutable"


def test_a_data_file_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(layout, "MAX_FILE_BYTES", 1000)
    assert rules_of(pipeline() | beside({"files/a.csv": "a" * 1001})) == ["file-too-big"]


def test_every_rule_in_the_source_is_tested_and_documented():
    source = "".join(path.read_text() for path in SOURCE.rglob("*.py"))
    rules = set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', source)) - {rule.name for rule in routing.RULES}
    page = (SOURCE.parents[1] / "docs/rules.md").read_text()

    assert rules == {*BROKEN, "format-is-immutable"}
    assert sorted(re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE)) == sorted(rules)
