import pytest

from pipelines.spec.guard import Reference, StatementRefused, inspect_statement


def test_a_statement_names_its_tables_variables_and_files_once_each_with_their_lines():
    statement = inspect_statement(
        "SELECT 'é😀', getvariable('Region')\n"
        'FROM Gold."my-schema".a, gold.b\n'
        "JOIN read_csv(['files/a.csv', 'files/b/*.csv'], header = true) ON true\n"
        "WHERE x IN (FROM gold.b);"
    )
    assert statement.tables == (Reference("gold.my-schema.a", 2), Reference("gold.b", 2))
    assert statement.variables == (Reference("region", 1),)
    assert statement.files == (Reference("files/a.csv", 3), Reference("files/b/*.csv", 3))


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("WITH a AS (FROM gold.a), b AS (FROM a) FROM B", ["gold.a"]),
        ("WITH a AS (FROM a) FROM a", ["a"]),
        ("WITH a AS (FROM b), b AS (SELECT 1) FROM a", ["b"]),
        ("FROM (WITH a AS (SELECT 1) FROM a), a", ["a"]),
        ("WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3) FROM n", []),
        ("WITH a AS (SELECT 1) FROM a UNION ALL FROM gold.a", ["gold.a"]),
        ("PIVOT gold.a ON region IN ('EU') USING sum(x)", ["gold.a"]),
        ("FROM range((SELECT max(i) FROM gold.a))", ["gold.a"]),
        ("SELECT 'FROM gold.a' -- FROM gold.b", []),
    ],
)
def test_a_name_is_a_table_unless_a_common_table_expression_is_in_scope(sql, tables):
    assert [table.name for table in inspect_statement(sql).tables] == tables


REFUSED = {
    "sql-not-select": [
        "INSERT INTO gold.a SELECT 1",
        "COPY gold.a TO 'files/a.csv'",
        "PRAGMA version",
        "SET threads = 1",
        "ATTACH 'a.db'",
        "DESCRIBE gold.a",
        "FROM (SHOW TABLES)",
        "PIVOT gold.a ON region USING sum(x)",
        "SELECT 1; DROP TABLE gold.a",
    ],
    "sql-multiple-statements": ["SELECT 1; SELECT 2"],
    "sql-empty": ["", "-- nothing", ";"],
    "sql-syntax": [
        "SELEC 1",
        "SELECT 'a",
        "SELECT 1\0; x",
        "SELECT '\ud800'",
        "SELECT E'\\xff'",
        "SELECT " + "1 + " * 5000 + "1",
    ],
    "sql-function-refused": [
        "FROM query('SELECT 1')",
        "FROM read_text('files/a.txt')",
        "FROM duckdb_settings()",
        "SELECT (FROM sqlite_scan('a.db', 'a'))",
        "SELECT current_setting('threads')",
        "SELECT ('threads').current_setting()",
    ],
    "sql-file-path": [
        "FROM read_csv('a.csv')",
        "FROM read_csv('files/../a.csv')",
        "FROM read_csv('files/.*/a.csv')",
        "FROM read_csv('files/' || 'a.csv')",
        "FROM read_parquet(['files/a.parquet', '/a.parquet'])",
        "FROM read_json([])",
        "FROM read_csv()",
    ],
    "sql-file-as-table": ["FROM 'a.csv'", 'FROM "gold.a"'],
    "sql-catalog-access": ["FROM duckdb_tables", "FROM system.main.x", "FROM pg_catalog.pg_class"],
    "sql-placeholder": ["SELECT ?", "SELECT $1"],
    "sql-variable-not-literal": [
        "SELECT getvariable('a' || 'b')",
        "SELECT getvariable(NULL)",
        "SELECT getvariable()",
    ],
}


@pytest.mark.parametrize(
    ("rule", "sql"),
    [(rule, sql) for rule, statements in REFUSED.items() for sql in statements],
    ids=lambda value: ascii(value[:40]),
)
def test_anything_but_one_select_over_tables_and_files_is_refused(rule, sql):
    with pytest.raises(StatementRefused) as refusal:
        inspect_statement(sql)
    assert refusal.value.rule == rule
