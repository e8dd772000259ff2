import pytest

from benchmarks import tpch
from tests import spark
from tests.pipelines.lakes import Shop


@pytest.mark.slow
@pytest.mark.spark
def test_the_22_assets_of_tpch_give_the_same_rows_on_both_engines(tmp_path, warm_runner):
    shop = Shop(tmp_path / "lake", warm_runner, compute=spark.compute())
    for name, path in tpch.generate(tmp_path / "generated", 0.03).items():
        shop.write(
            "FROM read_parquet('files/t.parquet')", name=name, files={"files/t.parquet": path.read_bytes()}
        )
    queries = tpch.queries()
    assert len(queries) == 22

    for name, sql in queries.items():
        engines = [
            shop.write(sql, name=f"{each}.{name}", engine_pin=each).engine for each in ("duckdb", "spark")
        ]

        assert engines == ["duckdb", "spark"]
        expected = shop.rows(f"duckdb.{name}")
        assert any(value is not None for row in expected for value in row), name
        assert shop.columns(f"spark.{name}") == shop.columns(f"duckdb.{name}"), name
        assert shop.rows(f"spark.{name}") == [
            tuple(pytest.approx(value, rel=1e-12) if isinstance(value, float) else value for value in row)
            for row in expected
        ], name
