"""A DuckLake as plain DuckDB sees it, and tests that hold for both formats."""

from contextlib import contextmanager
from functools import cache

import pytest

from pipelines.plane.engines.duckdb import extensions
from pipelines.plane.engines.duckdb.spelling import literal


def in_both_formats(test):
    """For a module that imports `shop_format`."""
    return pytest.mark.parametrize("shop_format", ["iceberg", "ducklake"], indirect=True)(
        pytest.mark.usefixtures("shop_format")(test)
    )


@pytest.fixture
def shop_format(request, shop):
    shop.every_order["format"] = request.param


def format_of(shop):
    return shop.every_order.get("format", "iceberg")


@cache
def _duckdb():
    connection = extensions.connect(temp_directory="")
    extensions.load(connection, "ducklake", "sqlite_scanner")
    return connection


@contextmanager
def attached(shop, address=None, options=""):
    """Yields a function that runs SQL there, with none of Headrace's settings."""
    with _duckdb().cursor() as cursor:
        if address:
            extensions.load(cursor, "postgres_scanner")
            cursor.execute("CREATE OR REPLACE SECRET (TYPE postgres)")
        if shop.lake.s3:
            extensions.load(cursor, "httpfs")
            cursor.execute(f"CREATE OR REPLACE SECRET ({extensions.s3_secret(shop.lake.s3)})")
        address = address or f"sqlite:{shop.folder}/ducklake.sqlite3"
        cursor.execute(f"ATTACH {literal(f'ducklake:{address}')} AS lake {options}; USE lake")
        try:
            yield lambda sql: cursor.execute(sql).fetchall()
        finally:
            cursor.execute("USE memory; DETACH lake")


def rows_outside(shop, columns="*", where="true"):
    """Those of gold.t, by the format's own reader."""
    if format_of(shop) == "ducklake":
        with attached(shop) as outside:
            return outside(f"SELECT {columns} FROM gold.t WHERE {where} ORDER BY ALL")
    with _duckdb().cursor() as cursor:
        rows = cursor.from_arrow(shop.outside().scan(where).to_arrow())
        return rows.select(columns).order("ALL").fetchall()
