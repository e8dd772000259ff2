import pytest

from tests import services
from tests.production import Production


@pytest.fixture
def production(tmp_path, postgresql):
    with services.or_skip(services.Redis) as redis:
        production = Production(tmp_path / "production", postgresql, redis)
        production.environment["HEADRACE_LEASE_SECONDS"] = "3"
        yield production
        production.close()
