"""What reaches a table through Spark is what would have reached it through DuckDB."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.spark]

ACCEPTED = [
    ("2.0", "integer"),
    ("2e0", "integer"),
    ("' 42.0 '", "integer"),
    ("true", "integer"),
    ("9007199254740992", "double"),
    ("'1152921504606846976'", "double"),
    ("0.1::DECIMAL(38,20)", "double"),
    ("'1.5'", "double"),
    ("1.005", "decimal(5,2)"),
    ("[2.175e0, -0.125e0, 0e0, 1e-300]", "list<decimal(5,2)>"),
    ("'1.239'", "decimal(5,2)"),
    ("1", "boolean"),
    ("'a\\x00'", "binary"),
    ("'2026/3/8'", "date"),
    ("TIMESTAMP '2026-03-08'", "date"),
    ("DATE '1500-03-08'", "timestamptz"),
    ("'2026-03-08T09:00:00.000001+02:00'", "timestamp"),
    ("NULL", "struct<a list<date>>"),
    ("[[1.0], NULL]", "list<list<integer>>"),
    ("MAP {1: '2'}", "map<string,integer>"),
    ("{B: 1, a: '2'}", "struct<a integer,b string,c date>"),
    ("MAP {'ZIP': 1}", "struct<zip integer,city string>"),
    ("12", "string"),
    ("encode('é')", "string"),
    ("[1e7, 1.5e15, 1e16, 1.25e-4, 1e-5, -0.5e0, 1.5e300]", "string"),
    ("TIMESTAMPTZ '2026-03-08 09:00:00.5+02'", "string"),
    ("{a: ['x', 'it''s', '', NULL], b: MAP {1: true}}", "string"),
]
REFUSED = [
    ("1.5", "integer"),
    ("'1.5'", "integer"),
    ("9223372036854775808e0", "integer"),
    ("9223372036854775807", "double"),
    ("'9007199254740993'", "double"),
    ("'1e999'", "double"),
    ("'1d'", "double"),
    ("0.12345678901234567890123", "double"),
    ("'nan'::DOUBLE", "decimal(5,2)"),
    ("999.999", "decimal(5,2)"),
    ("7", "boolean"),
    ("'\\xFF'::BLOB", "string"),
    ("'2026'", "date"),
    ("'2026-03-08 junk'", "date"),
    ("TIMESTAMP '2026-03-08 09:00:00'", "date"),
    ("'2026-03-08 09:00:00.000000001'", "timestamp"),
    ("{a: MAP {'b': [1.5]}}", "struct<a map<string,list<integer>>>"),
    ("1", "list<integer>"),
]


def store(shop, cases):
    """In a table, so that no translation comes between a value and its cast."""
    values = ", ".join(f"{value} AS c{n}" for n, (value, _) in enumerate(cases))
    shop.write(f"SELECT {values}", name="gold.source", engine_pin="duckdb")


def test_values_are_cast_to_their_declared_types_as_on_duckdb(shop):
    store(shop, ACCEPTED)
    for engine in ("duckdb", "spark"):
        shop.declare({f"c{n}": kind for n, (_, kind) in enumerate(ACCEPTED)}, f"gold.{engine}")
        shop.write("FROM gold.source", name=f"gold.{engine}", engine_pin=engine)
    assert shop.rows("gold.spark") == shop.rows("gold.duckdb")
    assert shop.outside("gold.spark").scan().to_arrow() == shop.outside("gold.duckdb").scan().to_arrow()


def test_a_cast_that_would_change_a_value_fails_and_names_the_column(shop):
    store(shop, REFUSED)
    shop.declare({f"c{n}": kind for n, (_, kind) in enumerate(REFUSED)})
    for n, (value, _) in enumerate(REFUSED):
        outcome = shop.attempt(f"SELECT c{n} FROM gold.source")
        assert outcome.error_class == "bad_value", (value, outcome.message)
        assert outcome.message.startswith(f"The column c{n}")
    assert {path.name for path in (shop.folder / "tables").iterdir()} == {"gold.source", "gold.t"}
    assert len(shop.data_files()) == 1


def test_files_are_read_with_duckdbs_safeguards(shop):
    files = {
        "files/a.csv": b"id,code,version,price\n1,NO,1.10,1.10\n",
        "files/a.json": b'{"id": 1, "tag": 1, "place": {}}\n{"id": 1, "tag": "a", "place": null}',
    }
    both = "FROM read_csv('files/a.csv') AS a -- )\nJOIN read_json(['files/a.json']) AS b USING (id)"
    shop.declare(dict.fromkeys(("code", "version", "tag"), "string") | {"place": "struct<city string>"})

    shop.write(f"SELECT code, version, tag, place {both}", files=files)
    renamed = shop.attempt(f"SELECT price AS version {both}", files=files)
    malformed = shop.attempt(
        "SELECT 1\nFROM read_csv('files/a.csv')", files={"files/a.csv": b"a,b\n1\n2,3,4\n"}
    )

    assert shop.rows() == [("NO", "1.10", "1", {"city": None}), ("NO", "1.10", "a", None)]
    assert "types = {'price': 'VARCHAR'}" in renamed.message
    assert (malformed.error_class, malformed.sql_line) == ("bad_file", 2)
    assert len(shop.data_files()) == 1


def test_an_error_is_short_and_holds_no_parameters_value(shop, capfd):
    values = [("p", "string", "it's hush-hush")]
    for sql in ("CAST(upper(getvariable('p')) AS INT)", "raise_error('no ' || getvariable('p'))"):
        outcome = shop.attempt(f"SELECT {sql} AS n", values=values, asset={"dialect": "spark"})
        assert outcome.error_class == "sql_error"
        assert outcome.message.startswith("Spark")
        assert len(outcome.message) < 400
        assert "hush" not in f"{outcome.message} {shop.logged} {capfd.readouterr()}".lower()
