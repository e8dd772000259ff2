import os

import pytest

from tests.projects import Folder
from tests.servers import PASSWORD, Installation


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "shop")


@pytest.fixture
def installation(tmp_path):
    installation = Installation(tmp_path / "installation")
    yield installation
    installation.close()


@pytest.fixture
def home(transactional_db, settings, tmp_path):
    """An empty database whose transactions really commit, and a home of the test's own."""
    settings.HOME = tmp_path / "home"
    settings.HOME.mkdir()
    settings.LAKE_URL = f"file://{settings.HOME}/lake"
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
