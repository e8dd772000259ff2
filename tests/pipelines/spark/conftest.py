import pytest

from tests import spark
from tests.pipelines.lakes import Shop


@pytest.fixture(scope="session")
def spark_session(tmp_path_factory):
    """A PySpark session in the tests' own process, with the engine's settings for a small task."""
    compute = spark.compute()
    from pipelines.plane.engines.contract import Usage
    from pipelines.plane.engines.spark import settings
    from pipelines.plane.engines.spark.driver import Driver
    from pipelines.plane.engines.spark.engine import SparkEngine
    from pipelines.plane.stopping import StopSignal

    host = SparkEngine(tmp_path_factory.mktemp("spark"), compute).host(on_s3=False)
    with host.session(settings.SESSION | settings.FOR_SMALL_INPUT, StopSignal(), Usage()) as session:
        yield session
    Driver.close()


@pytest.fixture
def shop(tmp_path, warm_runner):
    folder = tmp_path / 'Ann\'s "home" [é] 100%' / "lake"
    return Shop(folder, warm_runner, engine_pin="spark", compute=spark.compute())
