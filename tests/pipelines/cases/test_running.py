"""Cases on the real plane."""

import io
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.core.management import call_command

from pipelines.cases.running import run_cases
from pipelines.sample import write_sample
from tests.pipelines.spec.projects import asset, beside, compiled, pipeline, resource

SOURCE = pipeline("assets: [{name: gold.source, materialization: snapshot, sql: SELECT 1}]", name="other")


def declared(**tables):
    files = {
        f"tables/gold/{name}.yaml": resource("Table", name, f"columns: [{each}]")
        for name, each in tables.items()
    }
    return {"layers/gold.yaml": resource("Layer", "gold"), **files}


def results_of(files, **cases):
    files = files | beside(
        {f"tests/{name}.yaml": resource("Case", name, spec) for name, spec in cases.items()}
    )
    compilation = compiled(files)
    assert compilation.findings == ()
    return {result.case.name: result for result in run_cases(compilation.plan, compilation.cases)}


def explanations(files, **cases):
    """Of those that did not pass."""
    results = results_of(files, **cases).items()
    return {name: result.explanation for name, result in results if result.verdict != "passed"}


def passing_through(given, expected):
    return f"given: [{{table: gold.source, {given}}}]\nexpect: [{{table: gold.orders, {expected}}}]"


def test_rows_mean_the_same_inline_and_in_any_file_and_a_wrong_value_is_refused_on_its_line():
    columns = "{name: code, type: string}, {name: price, type: 'decimal(6,2)'}, {name: n, type: int}"
    parquet = io.BytesIO()
    pq.write_table(pa.table({"code": ["007", "", None], "price": [1.5, None, 2.0]}), parquet)
    data = {
        "tests/a.csv": '\ufeffPrice;Code\r\n1.50;007\r\n;""\r\n2;\r\n',
        "tests/a.json": '[{"code": "007", "price": 1.5}, {"code": ""}, {"price": 2}]',
        "tests/a.parquet": parquet.getvalue(),
        "tests/long.csv": "price\n1\n1.005\n",
        "tests/extra.csv": "price,prise\n1,1\n",
    }
    rows = "rows: [{code: 007, price: 1.50}, {code: '', price: null}, {price: 2}]"
    files = SOURCE | asset("sql: FROM gold.source") | declared(source=columns, orders=columns) | beside(data)

    found = explanations(
        files,
        csv=passing_through("file: tests/a.csv", rows),
        json=passing_through("file: tests/a.json", rows),
        parquet=passing_through("file: tests/a.parquet", "file: tests/a.csv"),
        quoted=passing_through("rows: [{code: 'null'}]", "rows: [{code: null}]"),
        rounded=passing_through("rows: []", "rows: [{n: 1},\n {price: 1.005}]"),
        long=passing_through("file: tests/long.csv", rows),
        extra=passing_through("rows: []", "file: tests/extra.csv"),
    )

    assert set(found) == {"quoted", "rounded", "long", "extra"}
    assert "NULL → 'null'" in found["quoted"]
    assert found["rounded"].startswith(
        "pipelines/sales/tests/rounded.yaml:7: price is decimal(6,2), and '1.005'"
    )
    assert found["long"].startswith("pipelines/sales/tests/long.csv:3: price")
    assert "has no column prise" in found["extra"]


def test_without_a_table_the_rows_decide_their_types():
    row = "a: 1, b: 1.50, c: 007, d: '1', e: 2026-01-02, f: 2026-01-02T03:04:05Z, g: true, h: [1e3], i: 1"
    sql = "SELECT " + ", ".join(f"typeof({name}) AS {name}" for name in "abcdefghij") + " FROM gold.source"
    types = (
        "a: BIGINT, b: 'DECIMAL(18,2)', c: VARCHAR, d: VARCHAR, e: DATE, f: TIMESTAMP WITH TIME ZONE, "
        "g: BOOLEAN, h: 'DOUBLE[]', i: VARCHAR, j: DATE"
    )
    case = passing_through(f"rows: [{{{row}}}], columns: {{i: string, j: date}}", f"rows: [{{{types}}}]")

    csv = r'csv: "a,b,c,d,e,f,g,h,i\n1,1.50,007,x,2026-01-02,2026-01-02T03:04:05Z,true,,1"'
    as_csv = passing_through(f"{csv}, columns: {{h: 'double[]', i: string, j: date}}", f"rows: [{{{types}}}]")

    assert explanations(SOURCE | asset(f"sql: {sql}"), inline=case, csv=as_csv) == {}


def test_history_checks_and_variables_go_by_the_cases_time_whatever_the_engine_pin():
    files = SOURCE | asset(
        """
        materialization: scd2
        uniqueKey: [id]
        dialect: spark
        sql: SELECT id, nvl(city, getvariable('town')) AS city,
          getvariable('rl_scheduled_for') AS at, day FROM gold.source
        checks: [{type: freshness, column: day, maxAge: 48h, name: fresh}]
        """,
        "routing: {format: iceberg, engine: spark}\nparameters: [{name: town, type: string}]",
    )
    given = """
        parameters: {town: Bergen}
        given:
        - {table: gold.source, rows: [{id: 1, city: null, day: 2020-01-01}]}
        - table: gold.orders
          rows:
          - {id: 1, city: Oslo, at: &then 2019-01-01T00:00:00Z, day: 2019-01-01, valid_from: *then}
          columns: {valid_to: timestamptz}
    """
    versions = """
        now: 2020-01-02T00:00:00Z
        expect:
        - table: gold.orders
          rows:
          - {city: Oslo, at: 2019-01-01, valid_to: 2020-01-02}
          - {city: Bergen, at: 2020-01-02, valid_to: null}
    """
    stale = "    expectFailure: {asset: gold.orders, check: fresh}\n"

    found = explanations(
        files,
        versions=given + versions,
        stale=f"{given}{stale}        now: 2020-02-01T00:00:00Z",
        fresh=f"{given}{stale}        now: 2020-01-02T00:00:00Z",
    )

    assert found == {"fresh": "Expected gold.orders to fail the check fresh, but gold.orders succeeded."}


def test_only_the_failure_that_was_expected_passes():
    files = SOURCE | asset("materialization: merge\nuniqueKey: [id]\nsql: FROM gold.source")
    given = "given: [{table: gold.source, rows: [{id: 1}, {id: 1}]}]\n"

    found = explanations(
        files,
        right=given + "expectFailure: {asset: gold.orders, errorClass: duplicate_key}",
        other=given + "expectFailure: {asset: gold.orders, errorClass: bad_value}",
        words=given + "expectFailure: {asset: gold.orders, errorClass: duplicate_key, message: chain oil}",
        none=given + "expect: [{table: gold.orders, rows: []}]",
    )

    assert set(found) == {"other", "words", "none"}
    assert found["none"].startswith("gold.orders failed with duplicate_key: ")


def test_a_load_reads_the_cases_files_and_leaves_the_real_volume_alone(tmp_path):
    real = tmp_path / "incoming" / "real.csv"
    real.parent.mkdir()
    real.write_text("id\n9\n")
    files = {
        "volumes/gold/pos/landing.yaml": resource("Volume", "landing", f"path: {tmp_path}"),
        **declared(orders="{name: id, type: int}"),
        **asset(
            "materialization: append\nload: {volume: gold.pos.landing, maxRejected: 1}\n"
            "checks: [{type: range, column: id, min: 0}]\nexport: {volume: gold.pos.landing, format: csv}",
            "routing: {format: ducklake}\nonQualityFailure: publish_passing_quarantine_failing",
        ),
    }
    files["tables/gold/orders.yaml"] += "  routing: {format: ducklake}\n"
    case = """
        files: [{volume: gold.pos.landing, path: incoming/a.csv, text: "id\\n1\\nx\\n-1\\n"}]
        expect:
        - {table: gold.orders, rows: [{id: 1}]}
        - {table: gold._quarantine_orders, rows: [{id: -1}]}
        - {table: _audit.rejected, rows: [{file: a.csv, line: 3, column_name: id}]}
    """

    assert explanations(files, load=case) == {}
    assert set(tmp_path.rglob("*")) == {real, real.parent}


@pytest.mark.parametrize(
    ("dialect", "items", "source", "row"),
    [
        (
            "snowflake",
            "parse_json(payload):name::string AS a, f.value::string AS b, f.index AS c",
            ", LATERAL FLATTEN(input => tags) f",
            "a: Ann, b: x, c: 0",
        ),
        (
            "bigquery",
            "SAFE.PARSE_DATE('%F', payload) AS a, EXTRACT(DATE FROM seen) AS b, "
            "CAST(DATE_TRUNC(DATE '2026-03-04', WEEK(MONDAY)) AS STRING) AS c",
            "",
            "a: null, b: 2026-03-04, c: 2026-03-02",
        ),
        ("postgres", "tag AS a, 7 / 2 AS b", " CROSS JOIN LATERAL unnest(tags) AS tag", "a: x, b: 3"),
    ],
)
def test_sql_in_another_dialect_gives_that_dialects_answer(dialect, items, source, row):
    files = SOURCE | asset(f"dialect: {dialect}\nsql: SELECT {items} FROM gold.source{source}")
    given = """rows: [{payload: '{"name": "Ann"}', tags: [x], seen: 2026-03-04T10:00:00Z}]"""

    assert explanations(files, model=passing_through(given, f"rows: [{{{row}}}]")) == {}


def command(*arguments):
    output = io.StringIO()
    try:
        call_command("test", *map(str, arguments), stdout=output, stderr=output)
    except SystemExit as ending:
        return ending.code, output.getvalue()
    return 0, output.getvalue()


def test_the_command_passes_the_sample_and_reports_a_change_to_its_sql(tmp_path, settings):
    settings.HOME = tmp_path / "home"
    project, junit, html = tmp_path / "sample", tmp_path / "out/junit.xml", tmp_path / "out/report.html"
    write_sample(project)
    assert command(project)[0] == 0
    assert "\n1 passed, in" in command(project / "pipelines/trips/tests/free-minutes.yaml")[1]
    model = project / "pipelines/station-days/models/station_days.sql"
    model.write_text(model.read_text().replace("stations.name AS", "stations.name || '<b>' || chr(27) AS"))

    status, output = command(project, "station-days", "trips/free-minutes", "--junit", junit, "--html", html)

    assert status == 1
    assert r"changed  2026-10-24  'Lock Lane' → 'Lock Lane<b>\x1b'  2" in output
    assert "1 passed, 1 failed" in output
    suites = ElementTree.parse(junit).getroot()
    assert (suites.get("tests"), suites.get("failures")) == ("2", "1")
    assert "Lock Lane<b>" in suites.find("*/testcase[@name='quiet-station']/failure").text
    assert "Lock Lane&lt;b&gt;" in html.read_text()
    assert not settings.HOME.exists()


def test_selecting_no_case_is_a_failure(folder):
    folder.pipeline("sales", {"name": "gold.a", "sql": "SELECT 1", "materialization": "snapshot"})

    assert command(folder.path) == (
        1,
        "headrace: The project has no test case. Add pipelines/PIPELINE/tests/CASE.yaml.\n",
    )
    assert command(folder.path, "sales")[0] == 1
    assert "Did you mean sales?" in command(folder.path, "sale")[1]
