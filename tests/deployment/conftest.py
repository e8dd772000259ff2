import pytest

from tests import services
from tests.production import Production
from tests.servers import Installation


@pytest.fixture(scope="session")
def migrated_database(tmp_path_factory, postgresql):
    """Copying it takes a fraction of the time that migrating does."""
    installation = Installation(tmp_path_factory.mktemp("migrated"))
    installation.environment["HEADRACE_DATABASE_URL"] = url = postgresql.new_database()
    installation.command("project", "list")
    return url


@pytest.fixture
def production(request, tmp_path, postgresql):
    is_new = request.node.get_closest_marker("first_start")
    copy_of = "" if is_new else request.getfixturevalue("migrated_database")
    with services.or_skip(services.Redis) as redis:
        production = Production(tmp_path / "production", postgresql, redis, copy_of)
        production.environment["HEADRACE_LEASE_SECONDS"] = "3"
        yield production
        production.close()
