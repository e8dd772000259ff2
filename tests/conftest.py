import gc
import os
import shutil

import pytest
from django.conf import settings as django_settings
from django.db import connection

from tests import services
from tests.projects import Folder
from tests.servers import PASSWORD, Installation
from tests.settings import ON_POSTGRESQL

gc.set_threshold(50_000)  # as the headrace command does

LIFECYCLE = ("tests/runs/", "tests/holds/", "tests/pipelines/tables/", "tests/pipelines/test_sync.py")


def pytest_collection_modifyitems(config, items):
    """`make test` has a second pass, on PostgreSQL, of the races and of the life of a run."""

    def belongs(item):
        if ON_POSTGRESQL:
            is_lifecycle = item.nodeid.startswith(LIFECYCLE) and "page" not in item.path.name
            is_in_process = "transactional_db" in item.fixturenames and not item.get_closest_marker("slow")
            if item.path.name == "test_backups.py":  # only an embedded home has backups
                return False
            return item.get_closest_marker("postgresql") or (is_lifecycle and is_in_process)
        return not item.get_closest_marker("postgresql")

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def postgresql():
    with services.or_skip(services.PostgreSQL) as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with services.or_skip(services.MariaDB) as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with services.or_skip(services.S3) as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if ON_POSTGRESQL:
        server = request.getfixturevalue("postgresql")
        django_settings.DATABASES["default"]["PORT"] = server.port
        django_settings.DATABASE_URL = server.url("test_headrace")


@pytest.fixture(scope="session")
def django_db_keepdb():
    """The whole server is thrown away, and the lake's open connections would block a DROP DATABASE."""
    return ON_POSTGRESQL


def _forget_the_lakes_tables():
    with connection.cursor() as cursor:
        for table in {"iceberg_tables", "headrace_fences"} & set(connection.introspection.table_names()):
            cursor.execute(f"DELETE FROM {table}")


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "shop")


@pytest.fixture(scope="session")
def migrated_home(tmp_path_factory):
    """Copying it takes a fraction of the time that migrating does."""
    installation = Installation(tmp_path_factory.mktemp("migrated"))
    installation.command("project", "list")
    return installation.home


@pytest.fixture
def installation(request, tmp_path):
    installation = Installation(tmp_path / "installation")
    if not request.node.get_closest_marker("first_start"):
        shutil.copytree(request.getfixturevalue("migrated_home"), installation.home)
    yield installation
    installation.close()


@pytest.fixture
def home(transactional_db, settings, tmp_path):
    """An empty database whose transactions really commit, and a home of the test's own."""
    settings.HOME = tmp_path / "home"
    settings.HOME.mkdir()
    if ON_POSTGRESQL:
        _forget_the_lakes_tables()
    return settings.HOME


@pytest.fixture(scope="session")
def warm_runner():
    from pipelines.plane.runner import Runner

    runner = Runner()
    yield runner
    runner.close()


@pytest.fixture
def shop(home, tmp_path, warm_runner):
    """The project shop/dev, with nothing declared yet."""
    from tests.shop import Shop

    return Shop(tmp_path / "shop", warm_runner)


@pytest.fixture
def person(home):
    """Makes someone with a role, and returns their Actor. To sign in: `client.force_login(actor.user)`."""
    from console.accounts.actions import add_user
    from console.accounts.actors import CLI, Actor

    def make(name, role, project=None):
        return Actor.of_user(add_user(name, password=PASSWORD, role=role, project=project, actor=CLI))

    return make


@pytest.fixture
def admin(person):
    return person("an-admin", "admin")


@pytest.fixture
def engineer(person, shop):
    return person("an-engineer", "engineer", shop.project)


@pytest.fixture
def viewer(person, shop):
    return person("a-viewer", "viewer", shop.project)


@pytest.fixture
def outsider(person):
    """An admin, but of another project."""
    from console.projects.models import Project

    return person("an-outsider", "admin", Project.objects.create(slug="elsewhere"))
