"""A topic, read from offsets that the checkpoint keeps. It joins no group and commits nothing to Kafka."""

import time
from collections.abc import Callable, Mapping

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from pipelines.plane.streams.kafka_clients import ANSWER_SECONDS, explaining, is_passing, settings
from pipelines.plane.streams.messages import MOST_BATCH_BYTES, Messages
from pipelines.spec.streams.endpoints import Topic
from pipelines.spec.streams.refusals import StreamError

_AT_ONCE = 5000
_POLL_SECONDS = 0.05
_START_AGAIN = "Delete the stream and create it again, to read the topic from its oldest message."
_CONSUMER = {
    "group.id": "headrace",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    # The default pauses for a second whenever the client's queue is full.
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 50,
}


class KafkaSource:
    def __init__(self, topic: Topic, *, follows: bool, is_changelog: bool = False) -> None:
        self._topic = topic
        self._follows = follows
        self._is_changelog = is_changelog
        with explaining(topic):
            self._admin = AdminClient(settings(topic, {}))
            self._consumer = Consumer(settings(topic, _CONSUMER))
        self._positions: dict[int, int] = {}
        self._unfinished: dict[int, int] = {}  # the partitions not yet read to where they ended at first
        self.identity = ""
        self.starts: dict[int, int] = {}

    def open(self, identity: str, positions: Mapping[int, int]) -> None:
        self.identity = identity
        with explaining(self._topic):
            partitions = self._partitions()
            self._assign(
                partitions, positions if identity else self._offsets(partitions, OffsetSpec.earliest())
            )

    def poll(self, rows: int, seconds: float, is_stopping: Callable[[], bool]) -> Messages:
        messages, size = Messages(), 0
        deadline = time.monotonic() + seconds
        with explaining(self._topic):
            while len(messages) < rows and size < MOST_BATCH_BYTES:
                wanted = min(rows - len(messages), _AT_ONCE)
                polled = self._consumer.consume(wanted, _POLL_SECONDS if seconds else 0)
                size += sum(map(len, polled))
                self._add(polled, messages)
                if time.monotonic() >= deadline and (seconds or len(polled) < wanted):
                    break
                if is_stopping() or (not self._follows and self.is_caught_up()):
                    break
        return messages

    def verify(self) -> None:
        with explaining(self._topic):
            if added := [each for each in self._partitions() if each not in self.starts]:
                self._assign(added, {})

    def is_caught_up(self) -> bool:
        return not self._unfinished

    def lag(self) -> int | None:
        lag = 0
        for partition, position in self._positions.items():
            place = TopicPartition(self._topic.name, partition)
            _, end = self._consumer.get_watermark_offsets(place, cached=True)
            lag += max(end, self._unfinished.get(partition, 0), position) - position
        return lag

    def close(self) -> None:
        self._consumer.close()

    def _partitions(self) -> list[int]:
        name = self._topic.name
        answers = self._admin.describe_topics(TopicCollection([name]), request_timeout=ANSWER_SECONDS)
        description = answers[name].result()
        if self.identity not in ("", str(description.topic_id)):
            raise StreamError(f"The topic {name} was deleted and created again. {_START_AGAIN}")
        self.identity = str(description.topic_id)
        return [partition.id for partition in description.partitions]

    def _offsets(self, partitions: list[int], which: OffsetSpec) -> dict[int, int]:
        asked = {TopicPartition(self._topic.name, partition): which for partition in partitions}
        answers = self._admin.list_offsets(asked, request_timeout=ANSWER_SECONDS)
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    def _assign(self, partitions: list[int], positions: Mapping[int, int]) -> None:
        """One that has no position was added after the stream began, and is wanted whole."""
        starts = {partition: positions.get(partition, 0) for partition in partitions}
        oldest, ends = (
            self._offsets(partitions, end) for end in (OffsetSpec.earliest(), OffsetSpec.latest())
        )
        for partition, start in starts.items():
            if not oldest[partition] <= start <= ends[partition]:
                raise self._gone(partition, start)
        self._consumer.incremental_assign(
            [TopicPartition(self._topic.name, *each) for each in starts.items()]
        )
        self.starts |= starts
        self._positions |= starts
        self._unfinished |= {partition: end for partition, end in ends.items() if end > starts[partition]}

    def _add(self, polled: list[Message], messages: Messages) -> None:
        if any(map(Message.error, polled)):
            for event in filter(Message.error, polled):
                self._heed(event, messages)
            polled = [message for message in polled if not message.error()]
        # Each message costs a fraction of a microsecond here only because no Python code runs for it.
        partitions: list[int] = list(map(Message.partition, polled))  # type: ignore[arg-type]
        offsets: list[int] = list(map(Message.offset, polled))  # type: ignore[arg-type]
        messages.partitions += partitions
        messages.offsets += offsets
        messages.values += map(Message.value, polled)
        if self._is_changelog:
            messages.keys += map(Message.key, polled)
        for partition, offset in dict(zip(partitions, offsets, strict=True)).items():
            self._advance(partition, offset + 1)

    def _heed(self, event: Message, messages: Messages) -> None:
        error, partition = event.error(), event.partition() or 0
        assert error
        if error.code() == KafkaError._PARTITION_EOF:
            messages.ends[partition] = end = event.offset() or 0
            self._advance(partition, end)
            self._unfinished.pop(partition, None)
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._partitions()
            raise self._gone(partition, self._positions.get(partition, 0))
        elif not is_passing(error):
            raise KafkaException(error)

    def _advance(self, partition: int, position: int) -> None:
        self._positions[partition] = max(position, self._positions[partition])
        if position >= self._unfinished.get(partition, 0):
            self._unfinished.pop(partition, None)

    def _gone(self, partition: int, position: int) -> StreamError:
        return StreamError(
            f"Partition {partition} of {self._topic.name} no longer has offset {position}, which the stream "
            f"has yet to read: retention or a truncation has removed it. {_START_AGAIN}"
        )
