"""A Kafka broker of the tests' own, on free loopback ports. librdkafka's mock has no transactions."""

import json
import logging
import os
import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from pipelines.plane.engines.spark import jars
from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import Compute
from tests.servers import wait_for
from tests.services import Missing, Service, free_ports
from tests.spark import _QUICK_START, JAR_CACHE, _java

# org.apache.kafka:kafka_2.13 and what `mvn dependency:list` says that it needs, each with its SHA-256.
JARS = Path(__file__).with_name("kafka_jars.txt")
SECONDS = 60


class Kafka(Service):
    java_options = _QUICK_START.split()

    def __init__(self):
        if not find_spec("confluent_kafka"):
            raise Missing("confluent-kafka is not installed: it comes with the extra `kafka`")
        self.java = _java()
        wanted = [jars.Jar(*line.split()) for line in JARS.read_text().splitlines()]
        cache = Compute(jar_cache=str(JAR_CACHE / "kafka"))
        try:
            with ThreadPoolExecutor(4) as pool:
                self.jars = list(pool.map(lambda jar: jars.find(jar, cache), wanted))
        except TaskFailed as failure:
            raise Missing(failure.message.partition(" Put ")[0]) from None

    def set_up(self):
        (controller,) = free_ports(1)
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://127.0.0.1:{self.port},CONTROLLER://127.0.0.1:{controller}",
            "log.dirs": "data",
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "broker.heartbeat.interval.ms": 200,
            "broker.session.timeout.ms": 60_000,
        }
        (self.folder / "kafka.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        formatting = ["format", "--cluster-id", "headrace0tests00000000", "--config", "kafka.properties"]
        subprocess.run(
            self._class("kafka.tools.StorageTool", *formatting),
            cwd=self.folder,
            check=True,
            capture_output=True,
        )

    def command(self):
        return self._class("kafka.Kafka", "kafka.properties")

    def _class(self, *arguments):
        class_path = os.pathsep.join(map(str, self.jars))
        return [self.java, "-Xmx512m", "-XX:+UseSerialGC", *self.java_options, "-cp", class_path, *arguments]

    def answers(self):
        from confluent_kafka import KafkaException

        with suppress(OSError, KafkaException), socket.create_connection(("127.0.0.1", self.port)):
            return self.admin.list_topics(timeout=1).brokers

    def settings(self, **more):
        own = {"bootstrap.servers": f"127.0.0.1:{self.port}", "logger": logging.getLogger(__name__)}
        return own | {name.replace("_", "."): value for name, value in more.items()}

    @cached_property
    def admin(self):
        from confluent_kafka.admin import AdminClient

        return AdminClient(self.settings())

    def address(self, topic):
        return f"kafka://127.0.0.1:{self.port}/{topic}"

    def new_topic(self, partitions=1, name=""):
        from confluent_kafka.admin import NewTopic

        name = name or f"topic_{uuid.uuid4().hex}"
        self.admin.create_topics([NewTopic(name, partitions)])[name].result()
        self.await_partitions(name, partitions)
        return name

    def await_partitions(self, topic, count):
        wait_for(lambda: len(self.admin.list_topics(topic, SECONDS).topics[topic].partitions) == count)

    def producer(self, **more):
        from confluent_kafka import Producer

        return Producer(self.settings(max_in_flight=1, **more))

    def send(self, topic, values, partition=0, key=None):
        """A dictionary goes as JSON."""
        producer = self.producer()
        producer.list_topics(topic, SECONDS)  # or it would wait a second before it asked
        for value in values:
            producer.produce(topic, json.dumps(value) if isinstance(value, dict) else value, key, partition)
        assert not producer.flush(SECONDS)

    def committed(self, topic):
        """The JSON that a read-committed consumer sees in a topic of one partition."""
        from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

        settings = self.settings(
            group_id="tests",
            isolation_level="read_committed",
            enable_partition_eof=True,
            enable_auto_commit=False,
            fetch_wait_max_ms=10,
        )
        values = []
        with closing(Consumer(settings)) as consumer:
            consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
            while not (message := consumer.poll(SECONDS)).error():
                values.append(json.loads(message.value()))
            assert message.error().code() == KafkaError._PARTITION_EOF
        return values
