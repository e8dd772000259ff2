from datetime import date
from decimal import Decimal

import pytest

from pipelines.plane.orders import PartitionOrder


@pytest.mark.parametrize("how", ["append", "merge"])
def test_a_later_result_widens_a_decimal_and_types_a_column_that_held_only_null(shop, how):
    shop.write("SELECT 1 AS id, 1.5 AS price, NULL AS day", how, key=("id",))
    shop.write("SELECT 2 AS id, 123.25 AS price, DATE '2026-03-08' AS day", how, key=("id",))
    shop.write("SELECT 3 AS id, 0.5 AS price, NULL AS day", how, key=("id",))
    assert shop.columns() == {"id": "integer", "price": "decimal(5,2)", "day": "date"}
    assert shop.rows() == [
        (1, Decimal("1.5"), None),
        (2, Decimal("123.25"), date(2026, 3, 8)),
        (3, Decimal("0.5"), None),
    ]
    assert shop.outside().scan().to_arrow().num_rows == 3


@pytest.mark.parametrize("how", ["append", "merge"])
def test_an_empty_result_of_a_wider_type_loses_no_rows(shop, how):
    shop.write("SELECT 1 AS id, 1.5 AS price", how, key=("id",))
    shop.write("SELECT 2 AS id, 1.25 AS price WHERE false", how, key=("id",))
    assert shop.rows() == [(1, Decimal("1.5"))]


def test_widening_in_one_partition_keeps_the_others(shop):
    for day, price in ((1, "1.5"), (2, "2.5"), (2, "2.25")):
        key = f"2026-03-0{day}"
        partition = PartitionOrder(key=key, column="day", start=key, end=f"2026-03-0{day + 1}")
        shop.write(f"SELECT DATE '{key}' AS day, {price} AS price", partition=partition)
    assert shop.rows() == [(date(2026, 3, 1), Decimal("1.5")), (date(2026, 3, 2), Decimal("2.25"))]


def test_an_asset_that_reads_its_own_table_before_it_exists_is_told_to_declare_it(shop):
    outcome = shop.attempt("SELECT count(*) AS n\nFROM gold.t", "append")
    assert (outcome.error_class, outcome.sql_line) == ("unknown_table", 2)
    assert "tables/gold/t.yaml" in outcome.message
