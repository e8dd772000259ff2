import pytest

from pipelines.plane.runner import Runner


def _warm_runner():
    runner = Runner()
    yield runner
    runner.close()


second_runner = pytest.fixture(_warm_runner, scope="session", name="second_runner")
doomed_runner = pytest.fixture(_warm_runner, name="doomed_runner")


@pytest.fixture(scope="session")
def plane_runner(warm_runner):
    return warm_runner
