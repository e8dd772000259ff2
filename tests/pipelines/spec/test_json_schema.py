import json
from fnmatch import fnmatch

import pytest
import yaml
from jsonschema import Draft7Validator

from pipelines.editors import SCHEMA_FILE, schema_text
from pipelines.folders import read_folder
from pipelines.sample import write_sample
from pipelines.spec.resources import SHAPES
from pipelines.validation import compile_tree
from tests.pipelines.spec.projects import PIPELINE, compiled, pipeline

VALIDATOR = Draft7Validator(json.loads(schema_text()))


def errors_in(text):
    # As an editor has it: numbers and booleans are typed, and dates are not.
    document = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.json_path for error in VALIDATOR.iter_errors(document)]


def test_the_schema_is_a_valid_one_and_offers_every_kind():
    Draft7Validator.check_schema(VALIDATOR.schema)
    assert VALIDATOR.schema["properties"]["kind"]["enum"] == list(SHAPES)


def test_the_sample_project_is_wired_to_the_schema_and_passes_it(tmp_path):
    write_sample(tmp_path)
    [globs] = json.loads((tmp_path / ".vscode/settings.json").read_text())["yaml.schemas"].values()
    files = list(tmp_path.rglob("*.yaml"))

    assert compile_tree(read_folder(tmp_path)).findings == ()
    assert len(files) > 10
    for file in files:
        named = file.read_text().partition("\n")[0].removeprefix("# yaml-language-server: $schema=")
        assert (file.parent / named).resolve() == tmp_path / SCHEMA_FILE
        assert any(fnmatch(f"/{file.relative_to(tmp_path)}", each.replace("**/", "")) for each in globs)
        assert errors_in(file.read_text()) == []


def test_the_sample_leaves_an_editors_settings_alone(tmp_path):
    (tmp_path / ".vscode").mkdir()
    (tmp_path / ".vscode/settings.json").write_text("// mine")
    write_sample(tmp_path)
    assert (tmp_path / ".vscode/settings.json").read_text() == "// mine"


@pytest.mark.parametrize(
    "spec",
    [
        "schedule: {cron: 0 * * * *, paused: false, maxQueuedRuns: '3', overlap: queue, catchup: }",
        "schedule: {cron: '0 * * * *', paused: 'TRUE', jitter: 1m30s}",
        "routing: {format: Iceberg, train: 2026.10}",
        "retries: {maxAttempts: 3, multiplier: 1.5, jitter: 0}",
        "tags: [2026, true]\nbudget:",
        "parameters: [{name: size, type: integer, min: 0, default: 5}]",
    ],
)
def test_what_the_compiler_accepts_the_schema_accepts(spec):
    files = pipeline(spec)
    assert compiled(files).findings == ()
    assert errors_in(files[PIPELINE]) == []


@pytest.mark.parametrize(
    ("spec", "where"),
    [
        ("shedule: {cron: '0 * * * *'}", "$.spec"),
        ("schedule: {paused: false}", "$.spec.schedule"),
        ("schedule: {cron: '0 * * * *', paused: maybe}", "$.spec.schedule"),
        ("runTimeout: 30", "$.spec.runTimeout"),
        ("runTimeout: 2 days", "$.spec.runTimeout"),
        ("retries: {maxAttempts: 11}", "$.spec.retries"),
        ("routing: {format: delta}", "$.spec.routing"),
        ("tags: finance", "$.spec.tags"),
        ("assets: [{name: gold.a, sql: SELECT 1}]", "$.spec.assets[0]"),
        ("assets: [{name: orders, sql: SELECT 1, materialization: append}]", "$.spec.assets[0].name"),
        (
            "assets: [{name: a.b, sql: SELECT 1, materialization: view}]",
            "$.spec.assets[0].materialization",
        ),
    ],
)
def test_a_typical_mistake_fails_both_the_schema_and_the_compiler(spec, where):
    files = pipeline(spec)
    assert compiled(files).plan is None
    assert errors_in(files[PIPELINE]) == [where]


def test_a_file_must_say_what_it_is():
    assert errors_in("apiVersion: v1\nkind: Tabel") == ["$.apiVersion", "$.kind"]
