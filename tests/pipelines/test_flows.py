"""Flow files: generating their models, and what happens when the two disagree."""

import io

import duckdb
import pytest
from django.core.management import call_command

from pipelines.folders import read_folder
from pipelines.validation import compile_tree
from tests.api.callers import Caller
from tests.pages import SHOP, read

FLOW, MODEL = "pipelines/daily/flows/n.yaml", "pipelines/daily/models/n.sql"
ASSET = {"name": "gold.n", "sqlFile": "models/n.sql", "flow": "flows/n.yaml", "materialization": "snapshot"}


def declare(folder, *flows, views=()):
    views = [{"name": name, "sql": sql} for name, sql in views]
    folder.declare(FLOW, "Flow", "n", {"views": views, "flows": [{"sql": sql} for sql in flows]})
    return folder.pipeline("daily", ASSET)


def generate(folder, *flags):
    output = io.StringIO()
    try:
        call_command("flows", "generate", str(folder.path), *flags, stdout=output)
    except SystemExit as stop:
        return stop.code, output.getvalue()
    return 0, output.getvalue()


def rules_in(folder):
    return [finding.rule for finding in compile_tree(read_folder(folder.path)).findings]


def test_the_generated_text_stays_the_same_because_committed_models_are_compared_with_it(folder):
    generate(declare(folder, "FROM a", "SELECT 2;\n", views=[("a", "SELECT 1 AS n")]))
    assert (folder.path / MODEL).read_text() == (
        "-- Generated from flows/n.yaml. Edit that, then run: headrace flows generate\n"
        "WITH a AS (\nSELECT 1 AS n\n)\n"
        "SELECT * FROM (\nFROM a\n) AS flow_1\nUNION ALL\nSELECT * FROM (\nSELECT 2\n) AS flow_2\n"
    )


def test_each_flow_keeps_its_own_with_limit_comment_and_strings(folder):
    views = [("a", "SELECT range::VARCHAR AS n FROM range(5) -- all"), ('"order"', "FROM a WHERE n > '2'")]
    flows = ['FROM "order" ORDER BY n DESC LIMIT 1', "WITH a AS (SELECT 'x\n y') FROM a -- its own"]
    generate(declare(folder, *flows, views=views))
    assert rules_in(folder) == []
    assert sorted(duckdb.sql((folder.path / MODEL).read_text()).fetchall()) == [("4",), ("x\n y",)]


def test_check_writes_nothing_and_generate_mends_an_edit_of_either_file(folder):
    declare(folder, "SELECT 1 AS n")
    assert generate(folder, "--check")[0] == 1
    assert not (folder.path / MODEL).exists()
    for edit in (lambda: declare(folder, "SELECT 2 AS n"), lambda: folder.write(MODEL, "SELECT 3 AS n")):
        edit()
        assert rules_in(folder) == ["model-differs"]
        assert generate(folder) == (0, f"Wrote {MODEL}\n1 generated model is up to date.\n")
        assert rules_in(folder) == []
    folder.write(MODEL, (folder.path / MODEL).read_text().rstrip().replace("\n", "\r\n"))
    assert (generate(folder, "--check")[0], rules_in(folder)) == (0, [])


def test_a_model_is_left_alone_when_its_flow_is_unreadable_or_no_asset_names_it(folder):
    declare(folder).write(MODEL, "SELECT 1 AS mine")
    code, output = generate(folder)
    assert code == 1
    assert f"{FLOW}:7: flow-unreadable: There are no flows." in output

    declare(folder, "SELECT 2").pipeline("daily", ASSET | {"flow": None})
    assert f"Skipped {FLOW}" in generate(folder)[1]
    assert (folder.path / MODEL).read_text() == "SELECT 1 AS mine"


def test_a_comment_that_yaml_folds_over_the_rest_of_a_flow_is_refused(folder):
    text = (declare(folder, "SQL").path / FLOW).read_text()
    generate(folder.write(FLOW, text.replace("SQL", "SELECT 1 AS n -- none\n      WHERE false")))
    assert rules_in(folder) == ["sql-folded-comment"]


@pytest.mark.parametrize(
    ("path", "reason", "problem", "shown"),
    [
        (MODEL, "GeneratedFileMismatch", "model_differs", "flows/n.yaml Its generated SQL differs"),
        (FLOW, "GeneratedFileMismatch", "flow_unreadable", "flows/n.yaml Not a readable flow"),
        ("pipelines/daily/pipeline.yaml", "InvalidDeclaration", None, "flows/n.yaml gold.n"),
    ],
)
def test_a_refused_edit_shows_on_the_flow_while_the_last_good_revision_runs(
    shop, viewer, path, reason, problem, shown
):
    def described(name="daily"):
        return Caller.with_token(viewer).call("GetPipeline", name=name)

    generate(declare(shop, "SELECT 1 AS n", "SELECT 2"))
    shop.pipeline("other", {"name": "gold.other", "sql": "SELECT 1 AS n", "materialization": "snapshot"})
    shop.apply()
    good, compiled = (shop.path / path).read_text(), [{"type": "Compiled", "status": True}]

    assert not shop.write(path, "SELECT 3 AS n").sync().applied
    answer = described()
    [condition] = answer["conditions"]
    assert (condition.get("status", False), condition["reason"]) == (False, reason)
    assert [file.get("problem") for file in answer["source"]["files"]] == [problem, None]
    assert shown in read(viewer, f"{SHOP}/pipelines/daily/files/")
    assert described("other")["conditions"] == compiled
    shop.run("daily")
    assert shop.rows("SELECT n FROM gold.n ORDER BY n") == [(1,), (2,)]

    shop.write(path, good).apply()
    assert described()["conditions"] == compiled
