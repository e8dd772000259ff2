"""A tumbling count over a backlog in Kafka: messages a second, and the engine's memory along the way."""

import argparse
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from pipelines.plane.streams.control import Stream
from pipelines.spec.streams.definition import Definition
from tests.kafka import Kafka

TARGET_RATE = 200_000
MOST_GROWTH = 1.15  # of the peak in the last third of the messages, over that in the first
PARTITIONS, MERCHANTS, MESSAGES_A_SECOND = 4, 1000, 1000  # the last in event time
FIRST = datetime(2026, 1, 1, tzinfo=UTC)
SQL = """
SELECT TUMBLE(ts, INTERVAL 1 MINUTE), merchant, count(*) AS n
FROM orders GROUP BY merchant, TUMBLE(ts, INTERVAL 1 MINUTE)
"""


class Broker(Kafka):
    java_options = []  # the tests' make it start sooner and run slower


def fill(kafka: Kafka, count: int) -> None:
    """Each partition ends with a message a day later, which closes every window before it."""
    producer = kafka.producer(linger_ms=50, queue_buffering_max_messages=1_000_000)
    for second in range(count // MESSAGES_A_SECOND):
        stamp = (FIRST + timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%S")
        for n in range(MESSAGES_A_SECOND):
            number = second * MESSAGES_A_SECOND + n
            order = f'"id":{number},"merchant":"m{number * 7919 % MERCHANTS}","amount":{n}.25'
            producer.produce("orders", f'{{"ts":"{stamp}.{n:03d}Z",{order}}}', partition=n % PARTITIONS)
        if second % 200 == 0:
            producer.flush()
    last = FIRST + timedelta(days=1, seconds=count / MESSAGES_A_SECOND)
    for partition in range(PARTITIONS):
        producer.produce("orders", f'{{"ts":"{last.isoformat()}","merchant":"m0"}}', partition=partition)
    producer.flush()


def watch(stream: Stream, engine: psutil.Process, count: int) -> list[int]:
    """The peak of resident memory in each third of the messages."""
    peaks = [0, 0, 0]
    while (status := stream.status()).progress.rows_in < count + PARTITIONS:
        if not status.running:
            sys.exit(f"The stream ended: {status.error}")
        third = min(3 * status.progress.rows_in // count, 2)
        peaks[third] = max(peaks[third], engine.memory_info().rss)
        time.sleep(0.05)
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=10, help="of messages")
    count = parser.parse_args().millions * 1_000_000
    with Broker() as kafka, tempfile.TemporaryDirectory() as folder:
        source, sink = kafka.new_topic(PARTITIONS, "orders"), kafka.new_topic()
        fill(kafka, count)
        definition = Definition.from_flags("counts", SQL, kafka.address(source), sink=kafka.address(sink))
        stream = Stream.create(Path(folder), definition)
        engine = psutil.Process(stream.start())
        try:
            began, cpu_before = time.perf_counter(), sum(engine.cpu_times()[:2])
            peaks = watch(stream, engine, count)
            seconds, cpu_seconds = time.perf_counter() - began, sum(engine.cpu_times()[:2]) - cpu_before
        finally:
            stream.stop()
        if (counted := sum(row["n"] for row in kafka.committed(sink))) != count:
            sys.exit(f"The windows count {counted:,} messages, not {count:,}.")
    rate, growth = count / seconds, peaks[-1] / peaks[0]
    print(f"{count:,} messages, Kafka to Kafka, in {seconds:.1f} s")
    print(f"{rate:,.0f} a second (target {TARGET_RATE:,})")
    print(f"The engine's CPU time: {cpu_seconds:.1f} s, or {count / cpu_seconds:,.0f} messages a core-second")
    print(f"Its peak memory in each third: {', '.join(f'{peak / 1e6:.0f} MB' for peak in peaks)}")
    sys.exit(rate < TARGET_RATE or growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
