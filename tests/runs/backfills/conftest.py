import pytest

from tests.runs.backfills.daily import declare_daily


@pytest.fixture
def shop(shop):
    """The shop, with the pipeline `daily`, partitioned by day since 2024."""
    return declare_daily(shop).apply()
