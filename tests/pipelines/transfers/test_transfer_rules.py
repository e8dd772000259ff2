import pytest

from tests.pipelines.spec.projects import asset, marked, only_finding, resource

CONNECTIONS = {
    "connections/db.yaml": resource("Connection", "db", "type: postgres\nurl: postgresql://db/shop"),
    "connections/web.yaml": resource("Connection", "web", "type: http\nurl: https://example.com"),
    "volumes/gold/out/box.yaml": resource("Volume", "box"),
}
DAILY = "partitions: {kind: time, granularity: daily, start: 2026-01-01, column: day}"
CURSOR = "extract: {connection: db, table: t, cursor: at} # here"


def query(sql):
    return asset(f"extract:\n  connection: db\n  query: |\n    SELECT 1\n    {sql} -- here")


@pytest.mark.parametrize(
    ("rule", "files"),
    [
        ("field-not-applicable", asset(CURSOR)),
        ("field-not-applicable", asset(f"{CURSOR}\nmaterialization: delete_insert\nuniqueKey: [id]")),
        ("field-not-applicable", asset(f"{CURSOR}\nmaterialization: append", DAILY)),
        ("field-not-applicable", asset("extract: {connection: db, table: t} # here", DAILY)),
        ("field-not-applicable", asset("export: {connection: web, table: t} # here")),
        ("name-invalid", asset("extract: {connection: db, table: a.b.c} # here")),
        ("value-unknown", asset("export: {volume: gold.out.box, format: xml} # here")),
        ("sql-not-select", asset("extract: {connection: db, query: DELETE FROM t} # here")),
        ("sql-multiple-statements", query("; DROP TABLE t")),
        ("sql-syntax", query(") AS a, (SELECT 2")),
        ("variable-undeclared", query("WHERE getvariable('who')")),
        ("sql-variable-not-literal", query("WHERE getvariable(who)")),
    ],
)
def test_a_transfer_that_could_not_work_is_refused_at_its_line(rule, files):
    finding = only_finding(CONNECTIONS | files)

    assert (finding.rule, [(finding.file, finding.line)]) == (rule, marked(files))
