import pytest

from tests.pipelines.lakes import Shop


@pytest.fixture
def shop(tmp_path, plane_runner):
    return Shop(tmp_path / 'Ann\'s "home" [é]' / "lake", plane_runner)


@pytest.fixture(scope="module")
def shared_shop(tmp_path_factory, plane_runner):
    """For tables of cases, each of which writes a table of its own."""
    return Shop(tmp_path_factory.mktemp("lake"), plane_runner)
