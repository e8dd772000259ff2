"""What every Kafka client of a stream has in common."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from pipelines.plane.streams.messages import Unavailable
from pipelines.spec.streams.endpoints import Topic
from pipelines.spec.streams.refusals import StreamError

ANSWER_SECONDS = 10.0
_PREFIX = "HEADRACE_KAFKA_"
_PASSING = {
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._MSG_TIMED_OUT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._RESOLVE,
    KafkaError._WAIT_COORD,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.REQUEST_TIMED_OUT,
}

# librdkafka repeats itself many times a second while a broker is away. The stream says it once.
_SILENT = logging.Logger("librdkafka")
_SILENT.addHandler(logging.NullHandler())


def settings(topic: Topic, own: dict[str, Any]) -> dict[str, Any]:
    """The environment adds TLS, SASL and tuning. It cannot change `own`, on which the guarantees rest."""
    given = {
        name.removeprefix(_PREFIX).lower().replace("_", "."): value
        for name, value in os.environ.items()
        if name.startswith(_PREFIX)
    }
    defaults = {"client.id": "headrace", "reconnect.backoff.max.ms": 1000}
    return {**defaults, **given, **own, "bootstrap.servers": topic.brokers, "logger": _SILENT}


def is_passing(error: KafkaError) -> bool:
    return not error.fatal() and (error.code() in _PASSING or error.retriable())


@contextmanager
def explaining(topic: Topic) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        reason = error.str().rstrip(".")
        if is_passing(error):
            raise Unavailable(
                f"Kafka at {topic.brokers} does not answer ({reason}). Check the address, and any "
                f"{_PREFIX} settings that it needs."
            ) from None
        if error.code() in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC):
            raise StreamError(f"There is no topic {topic.name} at {topic.brokers}. Create it.") from None
        if error.code() == KafkaError._INVALID_ARG:
            raise StreamError(f"Kafka's client refuses a {_PREFIX} setting: {reason}. Correct it.") from None
        raise StreamError(f"Kafka refused the stream's use of {topic.name}: {reason}.") from None
