import pytest

from tests.runs.arrivals.landing import Landing


@pytest.fixture
def landing(shop):
    return Landing(shop)
