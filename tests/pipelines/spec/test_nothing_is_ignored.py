"""A setting takes effect or is refused. A field added to the schema fails here until one of those is true."""

import json
from copy import deepcopy
from itertools import pairwise

import pytest

from pipelines.spec.resources import KINDS
from tests.pipelines.spec.fields import fields_of, spelled
from tests.pipelines.spec.projects import PIPELINE, TABLE, beside, compiled, flow

PATHS = {
    "Pipeline": PIPELINE,
    "Table": TABLE,
    "Layer": "layers/gold.yaml",
    "Volume": "volumes/gold/pos/landing.yaml",
    "Connection": "connections/shop.yaml",
    "StorageRule": "storagerules/orders.yaml",
    "Environment": "environments/prod.yaml",
}
COLUMNS = [
    {"name": "note", "type": "string"},
    {"name": "id", "type": "int"},
    {"name": "day", "type": "date"},
    {"name": "ended", "type": "date"},
]
SPECS = {
    "Layer": {},
    "Volume": {},
    "Connection": {"type": "postgres", "url": "postgresql://db/shop"},
    "StorageRule": {"volume": "gold.pos.landing", "pipeline": "sales"},
    "Table": {"columns": COLUMNS, "partitionBy": ["id"], "routing": {"format": "iceberg"}},
    "Pipeline": {
        "routing": {"format": "iceberg"},
        "parameters": [{"name": "p", "type": "string"}],
        "assets": [
            {"name": "gold.orders", "materialization": "snapshot", "sql": "SELECT 1"},
            {"name": "gold.later", "materialization": "snapshot", "sql": "SELECT 1"},
        ],
    },
}
RETRIES = {
    "maxAttempts": 2,
    "initialInterval": "1s",
    "multiplier": 3,
    "maxInterval": "1h",
    "jitter": 0,
    "retryOnTimeout": True,
}
# A valid value for each field that works, where the text "x" is not one.
VALUES = {
    "labels": {"team": "finance"},
    "tags": ["a"],
    "sources.table": "gold.spare",
    "designDoc": "DESIGN.md",
    "routing.engine": "duckdb",
    "routing.train": "2026.11",
    "routing.format": "ducklake",
    "runTimeout": "2h",
    "queueTimeout": "2h",
    **{f"retries.{key}": value for key, value in RETRIES.items()},
    "assets.name": "gold.spare",
    "assets.sql": "SELECT 2",
    "assets.sqlFile": "a.sql",
    "assets.flow": "flows/a.yaml",
    "assets.materialization": "append",
    "assets.uniqueKey": ["day"],
    "assets.dependsOn": ["gold.later"],
    "assets.operationClass": "CTAS",
    "assets.rules": ["BR-4"],
    "assets.timeout": "5m",
    "type": "date",
    "required": True,
    "parameters.maxLength": 5,
    "parameters.min": 1,
    "parameters.max": 1,
    "parameters.scale": 1,
    "parameters.values": ["b"],
    "partitionBy": ["day"],
    "sortBy": ["day"],
    "schedule.cron": "@hourly",
    "timezone": "Europe/London",
    "schedule.paused": True,
    "schedule.catchup": "all",
    "schedule.overlap": "queue",
    "schedule.maxQueuedRuns": 3,
    "schedule.jitter": "30s",
    "partitions.granularity": "weekly",
    "partitions.start": "2026-02-01",
    "partitions.column": "ended",
    "partitions.values": ["b"],
    "partitions.kind": "time",
    "partitions.dependsOnPast": True,
    "schedule.maxConcurrentRuns": 2,
    "automation.condition": "on_cron",
    "automation.assets": ["gold.other"],
    "automation.debounce": "1m",
    "automation.maxWait": "1h",
    "p.from": "/x",
    "limits.startsPerHour": 2,
    "limits.activeRuns": 2,
    "assets.pythonFile": "a.py",
    "reads.tables": ["gold.spare"],
    "reads.volumes": ["gold.pos.landing"],
    "code.connections": ["shop"],
    "code.retrySafe": True,
    "code.deterministic": True,
    "code.runtime": "pod",
    "assets.orderBy": "day",
    "assets.dialect": "postgres",
    "checks.type": "unique",
    "checks.severity": "warn",
    "checks.column": "day",
    "checks.columns": ["day"],
    "checks.min": 1,
    "checks.max": 1,
    "checks.references": "gold.other.id",
    "checks.maxAge": "2h",
    "checks.maxShift": 1,
    "checks.sql": "id > 1",
    "budget.monthlyUsd": 0,
    "onQualityFailure": "publish_all_and_alert",
    "consumers.access": "write",
    "consumers.freshness": "1h",
    "driftPolicy": "correct",
    **{key: ["user:ann"] for key in ("access.read", "rows.to", "columns.visibleTo")},
    "rows.where": "id > 1",
    "access.columns.column": "day",
    "Connection.spec.type": "mysql",
    "Connection.spec.url": "postgresql://other/shop",
    "variables": {"A": "b"},
    "volume": "gold.pos.other",
    "connection": "other",
    "load.format": "csv",
    "export.format": "jsonl",
    "options.separator": ";",
    "options.quote": "'",
    "options.header": True,
    "options.skip": 1,
    "options.encoding": "latin-1",
    "options.decimalSeparator": ",",
    "options.dateFormat": "%d/%m/%Y",
    "options.nullValues": ["NA"],
    "load.columns.name": "id",
    "columns.trim": True,
    "columns.privacy": "md5",
    "columns.position": 2,
    "columns.width": 2,
    "load.maxRejected": 0,
    "extract.query": "SELECT 2",
    "extract.cursor": "id",
    "StorageRule.spec.pipeline": "other",
    "batch.quiet": "1s",
    "batch.maxFiles": 2,
    "batch.maxWait": "1h",
    "StorageRule.spec.parameters.p.from": "/rule/name",
}
DAILY = {"kind": "time", "granularity": "daily", "start": "2026-01-01", "column": "day"}
# What the rest of the pipeline must hold before a field of each of these blocks can be tried.
SURROUNDINGS = {
    "schedule": {"schedule": {"cron": "@daily"}, "partitions": DAILY},
    "partitions": {"partitions": DAILY},
    "automation": {
        "schedule": {"cron": "@daily"},
        "automation": {"condition": "eager", "assets": ["gold.spare"]},
    },
    "triggers": {
        "parameters": [{"name": "p", "type": "string", "pattern": "x"}],
        "triggers": {"webhooks": [{"name": "paid"}]},
    },
}
STEP = {"sql": None, "pythonFile": "b.py", "materialization": "append"}
LOAD = {"sql": None, "load": {"volume": "gold.pos.landing"}}
FIXED = {"name": "note", "position": 1, "width": 1}
# What the asset must be before a field of each of these blocks can be tried.
BODIES = {
    "code": STEP,
    "load": LOAD,
    "extract": {"sql": None, "materialization": "append", "extract": {"connection": "shop", "table": "t"}},
    "export": {"export": {"volume": "gold.pos.landing"}},
}
TO_A_TABLE = {"volume": None, "connection": "shop", "table": "t"}
NO_TIME = {"granularity": None, "start": None, "column": None}
# What a field needs beside it to mean anything.
SIBLINGS = {
    "assets.uniqueKey": {"materialization": "merge", "uniqueKey": ["id"]},
    "assets.sqlFile": {"sql": None, "sqlFile": "b.sql"},
    "parameters.min": {"type": "decimal"},
    "parameters.max": {"type": "decimal"},
    "parameters.scale": {"type": "decimal"},
    "parameters.values": {"type": "enum", "values": ["a"]},
    "partitions.kind": {"kind": "static", "values": ["a"], **NO_TIME},
    "partitions.values": {"kind": "static", "values": ["a"], **NO_TIME},
    "p.from": {"from": "/y"},
    "p.value": {"from": "/y"},
    "assets.pythonFile": STEP,
    "assets.flow": {"sql": None, "sqlFile": "models/a.sql"},
    "assets.orderBy": {"materialization": "merge", "uniqueKey": ["id"]},
    "assets.deleteColumn": {"materialization": "scd1", "uniqueKey": ["id"]},
    **{
        f"checks.{key}": {"type": "not_null", "column": "id"}
        for key in ("type", "name", "severity", "column")
    },
    **{f"checks.{key}": {"type": "range", "column": "id", "min": 0} for key in ("min", "max")},
    "checks.columns": {"type": "unique", "columns": ["id"]},
    "checks.references": {"type": "referential_integrity", "column": "id", "references": "gold.spare.id"},
    "checks.maxAge": {"type": "freshness", "column": "day", "maxAge": "1h"},
    "checks.maxShift": {"type": "distribution_stability", "column": "id", "maxShift": 0},
    "checks.sql": {"type": "expression", "sql": "id > 0"},
    **{f"consumers.{key}": {"name": "board"} for key in ("name", "access", "freshness")},
    **{f"access.rows.{key}": {"to": ["group:a"], "where": "id > 0"} for key in ("to", "where")},
    **{
        f"access.columns.{key}": {"column": "id", "visibleTo": ["group:a"]} for key in ("column", "visibleTo")
    },
    "routing.engine": {"format": "iceberg"},
    "routing.train": {"format": "iceberg"},
    **{f"load.columns.{key}": {"name": "note"} for key in ("name", "from", "trim", "pattern", "privacy")},
    **{f"load.columns.{key}": {"name": "note"} for key in ("default", "script")},
    "load.columns.secretRef": {"name": "note", "privacy": "aes", "secretRef": "first"},
    **{f"load.columns.{key}": FIXED for key in ("position", "width")},
    "extract.query": {"table": None, "query": "SELECT 1"},
    **{f"export.{key}": TO_A_TABLE for key in ("connection", "table")},
    **{f"StorageRule.spec.parameters.p.{key}": {"from": "/batch/id"} for key in ("from", "value")},
}
# What must change together with a field.
COMPANIONS = {
    "partitions.kind": {**DAILY, "values": None},
    "p.value": {"from": None},
    "Connection.spec.type": {"url": "mysql://db/shop"},
}
# Fields that may hold only one value, or none.
REFUSED_BY = {
    "schedule.maxQueuedRuns": "field-not-applicable",
    "apiVersion": "unsupported-api-version",
    "budget.onExceeded": "value-unknown",
    "routing.format": "asset-format",
    "kind": "kind-mismatch",
    "metadata.name": "name-mismatch",
    "parameters.secretRef": "parameter-secret",
    "Table.spec.routing.engine": "field-not-applicable",
    "Table.spec.routing.train": "field-not-applicable",
}


def look_up(entries, path, default=None):
    endings = [ending for ending in entries if f".{spelled(path)}".endswith(f".{ending}")]
    return entries[max(endings, key=len)] if endings else default


def document(kind, path, spec):
    name = "sales" if kind == "Pipeline" else path.rpartition("/")[2].removesuffix(".yaml")
    return {
        "apiVersion": "runninglake.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": deepcopy(spec),
    }


def body_for(path):
    return next((BODIES[step] for step in path if step in BODIES), {})


def compiled_with(path, fields, surroundings):
    """Compile a valid project after writing `fields` into the block that holds `path`."""
    documents = {PATHS[kind]: document(kind, PATHS[kind], spec) for kind, spec in SPECS.items()}
    if path[0] != "StorageRule":  # it would object to some pipelines
        del documents[PATHS["StorageRule"]]
    for other in (f"tables/gold/{name}.yaml" for name in ("later", "spare", "other", "third")):
        documents[other] = document("Table", other, SPECS["Table"])
    documents[PIPELINE]["spec"] |= deepcopy(surroundings)
    for kind, other in (("Volume", "volumes/gold/pos/other.yaml"), ("Connection", "connections/other.yaml")):
        documents[other] = document(kind, other, SPECS[kind])
    other = {**SPECS["Pipeline"], "assets": [{**SPECS["Pipeline"]["assets"][0], "name": "gold.third"}]}
    documents["pipelines/other/pipeline.yaml"] = {
        **document("Pipeline", "", other),
        "metadata": {"name": "other"},
    }
    assets = documents[PIPELINE]["spec"]["assets"]
    assets[0] = {key: value for key, value in (assets[0] | deepcopy(body_for(path))).items() if value}
    if {"position", "width"} & set(path):
        assets[0]["load"]["format"] = "fixed"
    kind, *steps = path
    block = documents.setdefault(PATHS[kind], document(kind, PATHS[kind], {}))
    for step, following in pairwise(steps):
        block = block[0] if step == 0 else block.setdefault(step, [{}] if following == 0 else {})
    block.update(fields)
    for key in [key for key, value in fields.items() if value is None]:
        del block[key]
    files = {name: json.dumps(content) for name, content in documents.items()}
    scripts = dict.fromkeys(["a.py", "b.py"], "def run(ctx): ...")
    return compiled(
        files | flow() | beside({"DESIGN.md": "#", "a.sql": "SELECT 3", "b.sql": "SELECT 4", **scripts})
    )


def effect(plan):
    """The plan without the parts that merely repeat the files."""
    generated = [file.path for each in plan.pipelines for file in each.listing.files if file.generated_from]
    return plan.model_dump(exclude={"pipelines": {0: {"spec_json", "listing"}}}), generated


@pytest.mark.parametrize(
    "path", [path for kind, shape in KINDS.items() for path in fields_of(shape, (kind,))], ids=spelled
)
def test_every_field_changes_the_plan_or_is_refused(path):
    siblings = look_up(SIBLINGS, path, {})
    surroundings = SURROUNDINGS.get(path[2], {}) if path[:2] == ("Pipeline", "spec") else {}
    companions = look_up(COMPANIONS, path, {})

    after = compiled_with(
        path, {**siblings, **companions, path[-1]: look_up(VALUES, path, "x")}, surroundings
    )

    if after.plan is None:
        assert look_up(REFUSED_BY, path) in {finding.rule for finding in after.findings}, after.findings
    else:
        before = compiled_with(
            path if siblings or body_for(path) or path[0] == "StorageRule" else ("Layer", "spec"),
            siblings,
            surroundings,
        )
        assert effect(after.plan) != effect(before.plan)
