"""Rows as JSON messages, each delivery in one transaction.

The transaction also commits the delivery's number, as the offset of a consumer group that nothing else uses.
After a kill, a new producer first fences the old one and settles its transaction; the group then says whether
the delivery landed.
"""

from collections.abc import Iterable
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from pipelines.plane.streams.checkpoint import Ledger, Outbox
from pipelines.plane.streams.kafka_clients import ANSWER_SECONDS, explaining, settings
from pipelines.plane.streams.sinks.contract import refuse_if_ahead
from pipelines.spec.streams.endpoints import Topic
from pipelines.spec.streams.refusals import StreamError

_COMMIT_SECONDS = 25.0


class KafkaSink:
    gathers_seconds = 0.5

    def __init__(self, topic: Topic, stream_id: str, verdict: Path) -> None:
        self._topic = topic
        self._name = f"headrace-{stream_id}"
        self._verdict = verdict
        self._producer: Producer | None = None
        self._landed: int | None = None
        with explaining(topic):
            self._group = Consumer(
                settings(topic, {"group.id": self._name, "isolation.level": "read_committed"})
            )

    def open(self, ledger: Ledger) -> None:
        with explaining(self._topic):
            self._producer = producer = self._connect()
            if self._landed is None:
                self._commit(
                    producer, (), self._ask_owner(ledger) if ledger.is_pending else ledger.deliveries
                )
        self._verdict.unlink(missing_ok=True)
        refuse_if_ahead(self._landed or 0, ledger, self._topic)

    def deliver(self, outbox: Outbox) -> str:
        with explaining(self._topic):
            # A producer that has failed leaves its transaction in doubt, and is not used again.
            producer, self._producer = self._producer or self._connect(), None
            if (self._landed or 0) < outbox.number:
                self._commit(producer, outbox.as_json(), outbox.number)
            self._producer = producer
        return ""

    def _connect(self) -> Producer:
        producer = Producer(settings(self._topic, {"transactional.id": self._name}))
        # Asking creates the topic, where the broker allows that.
        for _ in range(20):
            error = producer.list_topics(self._topic.name, ANSWER_SECONDS).topics[self._topic.name].error
            if not error:
                break
            producer.poll(0.1)
        else:
            raise KafkaException(error)
        producer.init_transactions(_COMMIT_SECONDS)
        [kept] = self._group.committed([TopicPartition(self._topic.name, 0)], ANSWER_SECONDS)
        if kept.error:
            raise KafkaException(kept.error)
        self._landed = kept.offset if kept.offset >= 0 else None
        return producer

    def _commit(self, producer: Producer, rows: Iterable[str], number: int) -> None:
        producer.begin_transaction()
        for row in rows:
            try:
                producer.produce(self._topic.name, row)
            except BufferError:
                if producer.flush(_COMMIT_SECONDS):
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None
                producer.produce(self._topic.name, row)
        marker = [TopicPartition(self._topic.name, 0, number)]
        producer.send_offsets_to_transaction(marker, self._group.consumer_group_metadata(), _COMMIT_SECONDS)
        producer.commit_transaction(_COMMIT_SECONDS)
        self._landed = number

    def _ask_owner(self, ledger: Ledger) -> int:
        verdict = self._verdict.read_text().strip() if self._verdict.exists() else ""
        if verdict not in ("landed", "lost"):
            raise StreamError(
                f"The stream ended during a delivery, and Kafka has since forgotten the group {self._name}, "
                f"which said whether it landed. Look at the end of {self._topic.name}, write `landed` or "
                f"`lost` into {self._verdict}, and start again. With `lost`, its rows are sent again."
            )
        return ledger.deliveries if verdict == "landed" else ledger.delivered
