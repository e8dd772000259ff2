import itertools

import pytest

from pipelines.plane.streams.control import Stream
from pipelines.spec.streams.definition import Definition
from tests.kafka import Kafka
from tests.pipelines.lakes import Shop
from tests.services import or_skip


@pytest.fixture(scope="session")
def kafka():
    with or_skip(Kafka) as broker:
        yield broker


@pytest.fixture
def create(tmp_path):
    """Creates a stream, which is stopped after the test."""
    streams, numbers = [], itertools.count()

    def create(sql, source, **flags):
        definition = Definition.from_flags(f"s{next(numbers)}", sql, source, **flags)
        streams.append(Stream.create(tmp_path / "streams", definition))
        return streams[-1]

    yield create
    for stream in filter(Stream.exists, streams):
        stream.stop(seconds=5)


@pytest.fixture
def orders(tmp_path):
    (tmp_path / "orders.ndjson").touch()
    return tmp_path / "orders.ndjson"


@pytest.fixture
def lakeside(tmp_path):
    return Shop(tmp_path / "lake", runner=None)
