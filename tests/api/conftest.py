import pytest

from tests.api.callers import Caller
from tests.projects import asset


@pytest.fixture
def orders(shop):
    """The shop, with a pipeline of two assets, one of them in a file, and two parameters."""
    shop.write("pipelines/orders/models/totals.sql", "SELECT sum(n) AS n FROM gold.orders\n")
    totals = {"name": "gold.totals", "sqlFile": "models/totals.sql", "materialization": "snapshot"}
    parameters = [
        {"name": "size", "type": "integer", "default": 3, "min": 0, "max": 10},
        {"name": "region", "type": "string"},
    ]
    sql = "SELECT range AS n, getvariable('region') AS region FROM range(getvariable('size'))"
    return shop.pipeline("orders", asset("gold.orders", sql), totals, parameters=parameters).apply()


@pytest.fixture
def api(orders, engineer):
    return Caller.with_token(engineer)
