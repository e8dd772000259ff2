"""Each statement runs on DuckDB too, which is the judge of the names and of what a column depends on."""

import duckdb
import pytest

from pipelines.spec.lineage import trace
from pipelines.spec.plans import Column

TYPES = {
    "s.a": {"k": "integer", "x": "integer", "y": "integer"},
    "s.b": {"k": "integer", "z": "integer"},
    "s.n": {"p": "struct<u integer,v integer>", "l": "list<integer>", "j": "string"},
}
KNOWN = (
    *((table, tuple(Column(name=n, type=t) for n, t in columns.items())) for table, columns in TYPES.items()),
    ("s.open", None),
)
VALUES = {
    "s.a": {"k": "range", "x": "range * 7 % 5", "y": "range + 10"},
    "s.b": {"k": "range + 1", "z": "range * 3"},
    "s.n": {"p": "{u: range, v: 2}", "l": "[range, 4]", "j": """'{"f":' || range || '}'"""},
}
OTHER = {"p": "{u: range + 9, v: 7}", "l": "[range + 5, 9]", "j": """'{"f":77}'"""}

# A result column is name=origins. An origin after ? is only suspected, and ! marks a doubt.
FOLLOWED = [
    (
        "WITH c AS (SELECT x + y AS t, k FROM s.a), d(w) AS (FROM c) SELECT w * 2 AS r, k FROM d",
        "r=a.x,a.y k=a.k",
    ),
    ("WITH a AS (SELECT z AS x FROM s.b) SELECT a.x, q.x AS o FROM a, (FROM s.a) q", "x=b.z o=a.x"),
    ("SELECT x, (SELECT max(z) FROM s.b WHERE b.k = a.k) AS m FROM s.a", "x=a.x m=a.k,b.k,b.z"),
    ("SELECT EXISTS (FROM s.b WHERE z = y) AS e FROM s.a", "e=a.y,b.,b.z"),
    ("SELECT x, y FROM s.a UNION ALL (SELECT z, k FROM s.b)", "x=a.x,b.z y=a.y,b.k"),
    ("SELECT x, k FROM s.a UNION ALL BY NAME SELECT k, z FROM s.b", "x=a.x k=a.k,b.k z=b.z"),
    ("SELECT x FROM s.a EXCEPT SELECT z FROM s.b", "x=a.x"),
    ("FROM s.a JOIN s.b USING (k)", "k=a.k x=a.x y=a.y z=b.z"),
    ("SELECT k, a.k AS mine FROM s.a RIGHT JOIN s.b USING (k)", "k=b.k mine=a.k"),
    ("FROM s.b NATURAL FULL JOIN s.a", "k=a.k,b.k z=b.z x=a.x y=a.y"),
    ("FROM s.b ANTI JOIN s.a ON a.k = b.k", "k=b.k z=b.z"),
    ("FROM (FROM s.b, s.a)", "k=b.k z=b.z k_1=a.k x=a.x y=a.y"),
    ("SELECT b.z, k FROM (s.a JOIN s.b USING (k))", "z=b.z k=a.k"),
    ("SELECT * EXCLUDE (k) REPLACE (x + k AS x) RENAME (y AS w) FROM s.a", "x=a.k,a.x w=a.y"),
    ("SELECT * EXCLUDE (a.k, y) FROM s.a, s.b", "x=a.x k=b.k z=b.z"),
    ("FROM s.a t SELECT t.X AS Big, twice: y * 2, #1", "Big=a.x twice=a.y k=a.k"),
    ("SELECT x + 1 AS t, t * y AS u, k AS x, x AS first FROM s.a", "t=a.x u=a.x,a.y x=a.k first=a.x"),
    (
        "SELECT sum(x) OVER w AS t, row_number() OVER () AS n FROM s.a WINDOW w AS (ORDER BY y)",
        "t=a.x,a.y n=a.",
    ),
    ("SELECT count(*), sum(x) FILTER (y > 11) AS t FROM s.a", "count_star()=a. t=a.x,a.y"),
    (
        "SELECT q.one, q['two'] AS b, q.* FROM (SELECT {one: x, two: y} AS q FROM s.a)",
        "one=a.x b=a.y one=a.x two=a.y",
    ),
    ("SELECT p.u, n.p.v, unnest(p) FROM s.n", "u=n.p v=n.p u=n.p v=n.p"),
    ("SELECT list_transform(l, j -> j + 1) AS m, [j FOR j IN l] AS c FROM s.n", "m=n.l c=n.l"),
    ("SELECT upper(j -> 'f') AS f, j.upper() AS g, n.j.upper() AS h FROM s.n", "f=n.j g=n.j h=n.j"),
    ("SELECT e, r, w FROM s.n, unnest(l) u(e), range(2) t(r), LATERAL (SELECT p.u AS w)", "e=n.l r= w=n.p"),
    (r"""SELECT max(COLUMNS('^[xy]')), min(COLUMNS('(k)')) AS "low_\1" FROM s.a""", "x=a.x y=a.y low_k=a.k"),
    ("SELECT COLUMNS(* EXCLUDE k) + k FROM s.a", "x=a.k,a.x y=a.k,a.y"),
    ("SELECT greatest(*COLUMNS('[xy]')) AS g, hash(b) AS h FROM s.a, s.b", "g=a.x,a.y h=b.k,b.z"),
    ("SELECT getvariable('rate') * x AS t, v.* FROM s.a, (VALUES (1, 2)) v(one)", "t=a.x,rate. one= col1="),
    (
        "WITH RECURSIVE r(n, p, q, o) AS (SELECT 0, x, y, k FROM s.a UNION ALL "
        "SELECT n + 1, q, o, o FROM r WHERE n < 3) SELECT p, o FROM r",
        "p=a.k,a.x,a.y o=a.k",
    ),
]
CSV = "read_csv('files/f.csv')"
DOUBTED = [
    (f"SELECT * FROM {CSV}", "x", "?files/f.csv.x!"),
    (f"SELECT * EXCLUDE (x) FROM {CSV}", "x", None),
    (f"SELECT * RENAME (x AS y) FROM {CSV}", "y", "files/f.csv.x"),
    (f"WITH c AS (FROM {CSV}) SELECT x + 1 AS y FROM c", "y", "files/f.csv.x"),
    ("SELECT x FROM read_parquet('volume://s.in.drop/*.parquet')", "x", "in.drop.x"),
    (f"SELECT max(COLUMNS('x.*')) FROM {CSV}", "x", "?files/f.csv.*!"),
    (f"SELECT z, w FROM {CSV} JOIN s.b USING (k)", "z", "b.z"),
    (f"SELECT w FROM {CSV}, s.open", "w", "?files/f.csv.w,?open.w!"),
    (f"SELECT x AS t, t AS u FROM {CSV}", "u", "?files/f.csv.t,?files/f.csv.x!"),
    (f"SELECT t FROM (SELECT *, x AS t FROM {CSV})", "t", "?files/f.csv.t,?files/f.csv.x!"),
    (f"SELECT (SELECT max(x) FROM {CSV}) AS m FROM s.a", "m", "?a.x,?files/f.csv.x!"),
    (f"SELECT one FROM {CSV} t(one)", "one", "?files/f.csv.*!"),
    (f"SELECT x FROM s.a UNION ALL FROM {CSV}", "x", "?files/f.csv.*,a.x!"),
    (f"SELECT x FROM s.a UNION ALL BY NAME FROM {CSV}", "x", "?files/f.csv.x,a.x!"),
    ("FROM s.b PIVOT (sum(z) FOR k IN (1, 2))", "1", "?b.k,?b.z!"),
    ("SELECT * LIKE 'z%' FROM s.b", "z", "?b.k,?b.z!"),
    ("SELECT nowhere FROM s.a", "nowhere", "!"),
    ("SELECT x FROM s.a WHERE ((", "x", "?a.*,?b.*,?n.*,?open.*!"),
    (f"SELECT {'(' * 400}x{')' * 400} AS x FROM s.a", "x", "?a.*,?b.*,?n.*,?open.*!"),
]


def spelled(value):
    def name(origin):
        return f"{origin.name.removeprefix('s.')}.{origin.column}"

    names = [*map(name, value.origins), *(f"?{name(origin)}" for origin in value.suspects)]
    return ",".join(sorted(names)) + ("!" if value.doubts else "")


@pytest.fixture(scope="module")
def engines():
    """One with the tables as they are, and for each column one in which only that column differs."""
    database = duckdb.connect(config={"threads": 1})
    changes = [None, *((table, column) for table, columns in VALUES.items() for column in columns)]
    cursors = {}
    for number, change in enumerate(changes):
        cursor = cursors[change] = database.cursor()
        cursor.execute(
            f"ATTACH ':memory:' AS d{number}; USE d{number}; CREATE SCHEMA s; SET VARIABLE rate = 2"
        )
        for table, columns in VALUES.items():
            values = (
                f"{OTHER.get(name, '9 - range * 2') if (table, name) == change else value} AS {name}"
                for name, value in columns.items()
            )
            cursor.execute(f"CREATE TABLE {table} AS SELECT {', '.join(values)} FROM range(4)")
    yield cursors
    database.close()


@pytest.mark.parametrize(("sql", "expected"), FOLLOWED)
def test_a_column_is_traced_to_what_duckdb_computes_it_from(sql, expected, engines):
    relation = trace(sql, "duckdb", KNOWN)
    assert " ".join(f"{each.name}={spelled(each.value)}" for each in relation.columns) == expected

    def results(cursor):
        return [sorted(map(repr, column)) for column in zip(*cursor.execute(sql).fetchall(), strict=True)]

    usual = results(engines[None])
    assert [each.name for each in relation.columns] == [name for name, *_ in engines[None].description]
    for change, cursor in engines.items():
        for output, before, after in zip(relation.columns, usual, results(cursor), strict=False):
            claimed = {
                (origin.name, origin.column) for origin in output.value.origins | relation.choice.origins
            }
            assert before == after or change in claimed


@pytest.mark.parametrize(("sql", "column", "expected"), DOUBTED, ids=lambda value: str(value)[:50])
def test_what_cannot_be_told_is_doubted_and_no_more(sql, column, expected):
    value = trace(sql, "duckdb", KNOWN).result(column)
    assert (value and spelled(value)) == expected


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("spark", "SELECT e + p.u AS t FROM s.n LATERAL VIEW explode(l) v AS e", "n.l,n.p"),
        ("spark", "SELECT timestampdiff(day, x, `y`) AS t FROM s.a", "a.x,a.y"),
        ("spark", "SELECT id + x AS t FROM range(3), s.a", "a.x"),
        ("duckdb", "SELECT main.abs(x) AS t FROM s.open", "open.x"),
        ("snowflake", "SELECT IFF(X > 0, DATEADD(day, y, k), NULL) AS T FROM S.A", "a.k,a.x,a.y"),
        ("bigquery", "SELECT e AS t FROM `s.n`, UNNEST(l) AS e", "n.l"),
        ("postgres", "SELECT count(*) FILTER (WHERE x > 1)::text AS t FROM s.a", "a.,a.x"),
    ],
)
def test_each_dialect_is_read_as_written(dialect, sql, expected):
    assert spelled(trace(sql, dialect, KNOWN).result("t")) == expected


def test_each_expression_on_the_way_keeps_its_line_and_rows_are_told_apart_from_values():
    sql = """WITH c AS (
        SELECT k, x * 2 AS doubled -- a comment
        FROM s.a WHERE y > 0)
        SELECT sum(doubled) AS total
        FROM c JOIN s.b USING (k) GROUP BY z"""
    relation = trace(sql, "duckdb", KNOWN)
    total = relation.result("total")
    assert [(each.line, each.name, each.text) for each in total.formulas] == [
        (4, "total", "sum(doubled)"),
        (2, "doubled", "x * 2"),
    ]
    assert (spelled(total), spelled(relation.choice)) == ("a.x", "a.k,a.y,b.k,b.z")
