import pytest

from tests.pipelines.loading.landing import Landing


@pytest.fixture
def shop(tmp_path, plane_runner):
    return Landing(tmp_path / 'Ann\'s "home" [é]', plane_runner)
