"""What a user's Parquet file says about itself hides none of its rows."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipelines.plane.engines.duckdb.readers import prepare_readers

FILE = "read_parquet('files/a.parquet')"


@pytest.fixture
def written(tmp_path):
    """A file in which one row of 5,000 has the rare value."""

    def write(rare, common):
        path = tmp_path / "a.parquet"
        duckdb.execute(f"COPY (SELECT i, if(i = 5, {rare}, {common}) AS v FROM range(5000) t(i)) TO '{path}'")
        return path

    return write


def counted(shop, path, rest):
    shop.write(f"SELECT count(*) AS n FROM {FILE} a {rest}", files={"files/a.parquet": path.read_bytes()})
    return shop.rows()[0][0]


def test_nan_is_compared_though_the_bounds_leave_it_out(shop, tmp_path):
    pq.write_table(pa.table({"v": [1.0, float("nan"), 2.0]}), path := tmp_path / "a.parquet")
    assert counted(shop, path, "WHERE v > 5") == 1
    assert counted(shop, path, "WHERE v < 5") == 2


def test_a_bloom_filter_hides_no_bytes_from_a_join(shop, written):
    rare = r"'\xFF\x00'::BLOB"
    assert counted(shop, written(rare, "'a'::BLOB"), f"JOIN (SELECT unnest([{rare}]) AS v) USING (v)") == 1


@pytest.mark.parametrize(
    ("rare", "common", "search"),
    [(r"'\xFF'::BLOB", "'a'::BLOB", "hex(v) = 'FF'"), ("'-0.0'::DOUBLE", "1", "abs(v) = 0")],
)
def test_the_searches_that_the_manual_advises_get_past_a_bloom_filter(shop, written, rare, common, search):
    assert counted(shop, written(rare, common), f"WHERE {search}") == 1


def test_a_binary_column_does_not_keep_a_filter_from_coming_first(shop, written):
    cast = f"SELECT i, if(i = 5, '5', 'text')::INTEGER AS number FROM {FILE}"
    path = written("'b'::BLOB", "'a'::BLOB")
    shop.write(f"SELECT number FROM ({cast}) WHERE i = 5", files={"files/a.parquet": path.read_bytes()})
    assert shop.rows() == [(5,)]


def test_geometries_are_joined(shop, written):
    path = written("'POINT EMPTY'::GEOMETRY", "format('POINT ({} 2)', i)::GEOMETRY")
    assert counted(shop, path, f"JOIN (FROM {FILE} WHERE i < 9) USING (v)") == 9


def test_a_file_with_ordinary_values_is_filtered_while_it_is_read(written):
    sql = f"FROM read_parquet('{written('0::DOUBLE', '-1')}')"
    readers = prepare_readers(sql, (), lambda select: duckdb.execute(select).fetchall())
    assert readers.unsafe_optimizers == set()


@pytest.mark.parametrize("content", [b"a,b\n1,2\n3,4\n5,6\n", b"PAR1" + b"\xff" * 8 + b"\x08\0\0\0PAR1"])
def test_a_file_that_is_no_parquet_fails_at_its_line(shop, content):
    assert shop.attempt(f"SELECT *\nFROM {FILE}", files={"files/a.parquet": content}).sql_line == 2


@pytest.mark.parametrize("name", ["read_parquet", "read_csv"])
def test_an_alias_is_not_taken_for_a_reader(shop, name):
    shop.write(f"SELECT n FROM (SELECT 1) {name}(n)")
    assert shop.rows() == [(1,)]
