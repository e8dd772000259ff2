"""Translation without Spark: the guard, refusals and their places, and the page that lists them."""

import re
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from benchmarks import tpch
from pipelines.spec.dialects import check_portable, inspect, to_duckdb, to_spark
from pipelines.spec.dialects.from_duckdb import FromDuckDB
from pipelines.spec.dialects.from_spark import FromSpark
from pipelines.spec.guard import StatementRefused
from pipelines.spec.plans import Column
from tests.differences import OVER_GROUPS, OVER_ROWS, VARIABLES, cases, sample
from tests.pipelines.spec.projects import asset, beside, compiled, marked

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/dialects.md").read_text()
OTHERS = ("spark", "snowflake", "bigquery", "postgres")
DIRECTIONS = {"duckdb": FromDuckDB, "spark": FromSpark}
ON_SPARK = "routing: {format: iceberg, engine: spark}"


@pytest.fixture(scope="module")
def columns():
    return sample()[1]


def for_spark(sql, dialect, columns):
    return to_spark(sql, dialect, columns, views={"gold.rows": "view_1"}, variables=VARIABLES)


def for_the_other_engine(sql, dialect, columns):
    if dialect == "duckdb":
        return for_spark(sql, dialect, columns)
    return to_duckdb(sql, dialect, columns, variables=VARIABLES)


def compared_statements(dialect):
    return [
        OVER_ROWS.format(", ".join(f"{each} AS c" for each in cases(f"{dialect}_expressions"))),
        OVER_GROUPS.format(", ".join(f"{each} AS c" for each in cases(f"{dialect}_aggregates"))),
        *cases(f"{dialect}_queries"),
    ]


def examples(heading):
    section = PAGE.partition(f"### {heading}\n")[2].partition("\n#")[0]
    return re.findall(r"^\| (\w+) \| `(.+?)` \|", section, re.MULTILINE)


@pytest.mark.parametrize("dialect", DIRECTIONS)
def test_every_rule_is_among_the_cases_that_both_engines_run(dialect, columns, monkeypatch):
    direction, used = DIRECTIONS[dialect], set()
    rules, apply = {**direction.functions, **direction.aggregates}, direction.apply

    def noting(self, writing, call, converted):
        used.add((id(rules[call.name]), writing))
        return apply(self, writing, call, converted)

    monkeypatch.setattr(direction, "apply", noting)
    for sql in compared_statements(dialect):
        for_the_other_engine(sql, dialect, columns)

    every = [(name, signature, writing) for name in rules for signature, writing in rules[name].items()]
    assert [
        (name, signature) for name, signature, writing in every if (id(rules[name]), writing) not in used
    ] == []


@pytest.mark.parametrize("dialect", DIRECTIONS)
def test_the_page_lists_the_functions_that_have_a_rule(dialect):
    direction = DIRECTIONS[dialect]
    listed = re.search(rf"From `{dialect}` to \w+:\s+```(.*?)```", PAGE, re.DOTALL)[1].split()
    operators = {
        "and",
        "or",
        "not",
        "in",
        "between",
        "like",
        "isnull" if dialect == "duckdb" else "regexp_matches",
    }
    names = {name for name in (*direction.functions, *direction.aggregates) if name.isidentifier()}
    assert listed == sorted(names - operators)


def test_what_the_page_calls_rewritten_is_compared_on_both_engines():
    compared = {dialect: "\n".join(compared_statements(dialect)) for dialect in DIRECTIONS}
    assert len(examples("Rewritten")) > 20
    assert [example for dialect, example in examples("Rewritten") if example not in compared[dialect]] == []


@pytest.mark.parametrize(("dialect", "example"), examples("Refused"))
def test_what_the_page_calls_refused_is_refused_on_its_line(dialect, example, columns):
    sql = f"\n\n{example}" if example.startswith("SELECT") else f"SELECT id,\n\n{example}\nFROM gold.rows"
    with pytest.raises(StatementRefused, match="cannot be carried over") as raised:
        for_the_other_engine(sql, dialect, columns)
    assert (raised.value.rule, raised.value.line) == ("sql-not-portable", 3)


@pytest.mark.parametrize("dialect", DIRECTIONS)
def test_validation_refuses_nothing_that_runs_once_its_columns_are_known(dialect):
    for sql in [*compared_statements(dialect), *(tpch.queries().values() if dialect == "duckdb" else ())]:
        for engine in ("duckdb", "spark"):
            check_portable(sql, dialect, engine)


def test_a_translation_that_lacked_a_type_fails_when_it_is_run():
    connection, _ = sample()
    with pytest.raises(duckdb.Error, match="on unknown columns"):
        connection.execute(to_duckdb("SELECT d / 3 FROM gold.rows", "spark"))
    assert for_spark("SELECT d + 1 FROM gold.rows", "duckdb", {}).startswith("SELECT raise_error(")


def test_spark_sql_reads_a_file_on_duckdb_and_casts_what_it_computes_with(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "files").mkdir()
    (tmp_path / "files/a.csv").write_text("n;s\n7;x\n")
    source = "FROM read_csv('files/a.csv', delim = ';')"

    sql = to_duckdb(f"SELECT *, CAST(n AS int) div 2 AS half {source} WHERE n > 1", "spark")

    assert duckdb.connect().execute(sql).fetchall() == [(7, "x", 3)]
    with pytest.raises(StatementRefused, match="CAST what comes from a file"):
        to_duckdb(f"SELECT n / 2 {source}", "spark")


def test_a_checks_expression_reads_the_row_around_it():
    condition = to_duckdb(
        "SELECT (n div 2 = 3 AND n / 2 > 3)", "spark", row=[Column(name="n", type="integer")]
    )
    assert duckdb.connect().execute(f"SELECT ({condition}) FROM (SELECT 7 AS n)").fetchall() == [(True,)]


@pytest.mark.parametrize("dialect", OTHERS)
def test_places_are_those_of_the_statement_as_written(dialect):
    sql = (
        "-- é\nWITH a AS (SELECT getvariable('Since') AS x\nFROM Gold.Rows)\n"
        "SELECT x FROM a\nCROSS JOIN read_csv('files/a.csv') AS f"
    )
    statement = inspect(sql, dialect)
    found = [*statement.variables, *statement.tables, *statement.files]
    assert [(each.name, each.line, sql[each.position :][:4]) for each in found] == [
        ("since", 2, "getv"),
        ("gold.rows", 3, "Gold"),
        ("files/a.csv", 5, "read"),
    ]


@pytest.mark.parametrize("dialect", OTHERS)
@pytest.mark.parametrize(
    ("sql", "rules"),
    [
        ("\nDELETE FROM gold.rows", "sql-not-select"),
        ("SELECT 1;\nSELECT 2", "sql-multiple-statements"),
        ("SELECT 1\nFROM FROM", "sql-syntax"),
        ("SELECT 1\nFROM information_schema.tables", "sql-catalog-access sql-file-as-table"),
        ("SELECT 1\nFROM read_csv('../a.csv')", "sql-file-path"),
        ("SELECT 1,\ngetvariable(s) FROM gold.rows", "sql-variable-not-literal"),
        ("SELECT 1,\ngetenv('HOME')", "sql-function-refused sql-not-portable"),
        ("SELECT 1,\ncurrent_database()", "sql-function-refused sql-not-portable"),
        ("SELECT 1\nFROM read_text('a')", "sql-function-refused sql-not-portable"),
    ],
)
def test_the_guard_holds_in_every_dialect(dialect, sql, rules):
    with pytest.raises(StatementRefused) as raised:
        inspect(sql, dialect)
    assert raised.value.rule in rules.split()
    assert raised.value.line == 2


@pytest.mark.parametrize("dialect", ["duckdb", "spark"])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM parquet.`files/a`",
        "SELECT * FROM gold.other",
        "SELECT * FROM view_1",
        "SELECT * FROM gold.rows.files",
        "SELECT * FROM (WITH other AS (SELECT 1) SELECT 1), other",
        "WITH a AS (SELECT * FROM b), b AS (SELECT 1) SELECT * FROM a",
        "SELECT * FROM read_csv('files/a.csv')",
        "SELECT * FROM IDENTIFIER('other')",
        "SELECT IDENTIFIER('reflect')('java.lang.Math', 'abs', 1)",
        "SELECT 1 WHERE 1 IN (TABLE other)",
        "SELECT * FROM gold.rows VERSION AS OF 1",
        "SELECT * FROM sql_keywords()",
        "SELECT TRANSFORM(id) USING 'cat' FROM gold.rows",
        *(
            f"SELECT {name}('java.lang.Math', 'abs', 1)"
            for name in ("reflect", "java_method", "`try_reflect`")
        ),
        "SELECT system.abs(1)",
        "SELECT transform(l, x -> input_file_name()) FROM gold.rows",
        "SELECT _metadata.file_path FROM gold.rows",
        "SELECT rows._file AS _file FROM gold.rows",
        "SELECT current_user",
        "SELECT user",
        "SELECT ${env:HOME}",
        "SELECT 1 AS `${env:HOME}`",
        "SELECT :rate",
    ],
)
def test_nothing_reaches_sparks_host_or_catalog(dialect, sql, columns):
    with pytest.raises(StatementRefused):
        for_spark(sql, dialect, columns)


def test_spark_sql_goes_to_spark_as_written_but_for_its_tables_variables_and_comments(columns):
    sql = (
        "SELECT xxhash64(gold.rows.s), 'it''s' -- ${a}\n"
        "FROM gold.rows, a_file WHERE day > getvariable('since');"
    )
    views = {"gold.rows": "view_1", "a_file": "a_file"}
    assert to_spark(sql, "spark", columns, views=views, variables=VARIABLES) == (
        "SELECT xxhash64(`rows`.s), 'it''s'\n"
        "FROM view_1 AS `rows`, a_file AS `a_file` WHERE day > CAST(:since AS DATE)"
    )


@pytest.mark.parametrize(
    "files",
    [
        asset("sql: |\n  SELECT 1 AS id,\n    hash(2) AS h -- here\n  FROM range(2)", ON_SPARK),
        asset("sqlFile: models/a.sql", ON_SPARK)
        | beside(
            {"files/a.csv": "a", "models/a.sql": "FROM read_csv(\n'files/a.csv')\nWHERE random() > a -- here"}
        ),
        asset("checks:\n- type: expression\n  sql: hash(id) > 0 # here", ON_SPARK),
        asset("dialect: spark\nsql: |\n  SELECT 1 AS id,\n    xxhash64(2) AS h -- here"),
        asset("dialect: postgres\nsql: |\n  SELECT 1 / 2 AS id,\n    reverse('a') AS h -- here", ON_SPARK),
    ],
)
def test_validation_reports_what_the_engine_would_refuse(files):
    [finding] = compiled(files).findings
    assert (finding.rule, [(finding.file, finding.line)]) == ("sql-not-portable", marked(files))


@pytest.mark.parametrize(
    "files",
    [
        asset("sql: SELECT hash(1) AS id"),
        asset("dialect: spark\nsql: SELECT xxhash64(1) AS id", ON_SPARK),
        asset(
            "sql: SELECT * EXCLUDE (b), a::varchar, median(a) OVER () FROM read_csv('files/a.csv')", ON_SPARK
        )
        | beside({"files/a.csv": "a,b"}),
        asset("dialect: spark\nchecks: [{type: expression, sql: id / 2 > 0}]"),
    ],
)
def test_validation_passes_what_the_engine_may_run(files):
    assert compiled(files).findings == ()


def test_a_statement_too_deep_to_translate_is_refused():
    with pytest.raises(StatementRefused, match="nested too deeply"):
        to_duckdb(f"SELECT 1{' + 1' * 900}", "spark")


def test_a_project_in_duckdbs_dialect_is_validated_without_sqlglot():
    program = (
        "import sys; from tests.pipelines.spec.projects import *; "
        "plan_of(asset('checks: [{type: expression, sql: id > 0}]')); sys.exit('sqlglot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "postgres"])
def test_half_a_price_is_rounded_as_a_decimal_is(dialect):
    half = "CAST(19.99 AS DECIMAL(10,2)) / 2"
    sql = f"SELECT round({half}, 2) AS a, CAST({half} AS DECIMAL(10,2)) AS b"
    assert duckdb.sql(to_duckdb(sql, dialect)).fetchall() == [(10, 10)]
