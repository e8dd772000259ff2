import base64
import io
import json
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import duckdb
import pytest

from pipelines.plane.formats import find_table
from pipelines.spec.streams.refusals import StreamError
from tests.pipelines.streams.rigs import COUNTS, MINUTE, Killed, Rig, append, at, clock, replayed
from tests.servers import wait_for

confluent_kafka = pytest.importorskip("confluent_kafka", reason="the extra `kafka` is not installed")
fastavro = pytest.importorskip("fastavro", reason="the extra `kafka` is not installed")
pytestmark = pytest.mark.slow

KILLS = 20


def on(topic, sql=COUNTS):
    return sql.replace("orders", topic)


def test_a_stream_killed_twenty_times_equals_batch_sql(kafka, create, lakeside, orders):
    source, sink = kafka.new_topic(3), kafka.new_topic()
    aggregates = "shop, count(*) AS n, sum(cents) AS cents, count(DISTINCT cents % 50) AS kinds"
    sql = f"SELECT {MINUTE}, {aggregates} FROM {source} GROUP BY ALL"
    streams = [
        create(sql, kafka.address(source), sink=to, checkpoint_every=1, watermark_delay="20s")
        for to in (kafka.address(sink), "table://gold.t")
    ]
    chance, each_round = random.Random(8), 2500

    def start_and_kill(stream, after_a_batch, seconds):
        pid = stream.start(lakeside.lake)
        resumed_at = stream.status().progress.rows_in
        wait_for(lambda: not after_a_batch or stream.status().progress.rows_in > resumed_at)
        time.sleep(seconds)
        os.kill(pid, signal.SIGKILL)
        assert wait_for(lambda: stream.status().error).startswith("The engine was killed")

    with ThreadPoolExecutor() as pool:
        for first in range(0, KILLS * each_round, each_round):
            for partition in range(3):
                messages = [
                    at(
                        n // 10 + chance.randrange(20),
                        shop=chance.choice("abcdefg"),
                        cents=chance.randrange(999),
                    )
                    for n in range(first, first + each_round)
                ]
                append(orders, messages)
                kafka.send(source, [*messages, b"not JSON"], partition)
            moments = [(chance.random() < 0.7, chance.uniform(0, 0.15)) for _ in streams]
            list(pool.map(start_and_kill, streams, *zip(*moments, strict=True)))
        for partition in range(3):
            kafka.send(source, [at(80_000)], partition)
        list(pool.map(lambda stream: stream.start(lakeside.lake), streams))
    for stream in streams:
        with pytest.raises(StreamError, match="already running"):
            stream.start(lakeside.lake)
        wait_for(lambda stream=stream: stream.status().progress.rows_in >= 3 * (KILLS * (each_round + 1) + 1))
        stream.stop()
        progress = stream.status().progress
        assert (progress.malformed_rows, progress.late_rows, progress.lag) == (3 * KILLS, 0, 0)

    batch = f"SELECT date_trunc('minute', ts), {aggregates} FROM '{orders}' GROUP BY ALL ORDER BY ALL"
    expected = duckdb.sql(batch).fetchall()
    assert len(expected) > 500
    assert sorted(tuple(row.values()) for row in kafka.committed(sink)) == [
        (str(t), *rest) for t, *rest in expected
    ]
    assert lakeside.rows() == expected
    assert len(find_table(lakeside.lake, "gold.t").markers) == 1


def test_a_kill_on_either_side_of_kafkas_commit_delivers_once(kafka, create, orders):
    sink = kafka.new_topic()
    rig = Rig(create("FROM orders", append(orders, []), sink=kafka.address(sink)))
    for n, moment in enumerate(("after", "before", "after"), start=1):
        append(orders, [{"n": n}])
        with pytest.raises(Killed):
            rig.run(n, dies=moment)
        if n < 3:
            rig.run(n)
    group = f"headrace-{rig.stream.folder.load().id}"
    kafka.admin.delete_consumer_groups([group])[group].result()
    with pytest.raises(StreamError, match="has since forgotten"):
        rig.run(3)
    rig.stream.folder.verdict.write_text("landed\n")
    rig.run(3)
    assert kafka.committed(sink) == [{"n": 1}, {"n": 2}, {"n": 3}]


def test_a_second_producer_of_the_stream_fences_the_first(kafka, create, orders):
    sink = kafka.new_topic()
    rig = Rig(create("FROM orders", append(orders, [{"n": 1}]), sink=kafka.address(sink)))
    with rig.running():
        kafka.producer(transactional_id=f"headrace-{rig.stream.folder.load().id}").init_transactions(60)
        with pytest.raises(StreamError, match="fenced"):
            rig.take(1)
    assert kafka.committed(sink) == []


def test_a_quiet_or_added_partition_holds_the_watermark(kafka, create):
    topic = kafka.new_topic(2)
    rig = Rig(create(on(topic), kafka.address(topic)))
    with rig.running():
        kafka.send(topic, [at(1), at(200)], partition=0)
        rig.take(2)
        assert (rig.progress.watermark, rig.progress.held_by, rig.logged_rows()) == (None, 1, [])
        assert len(replayed(on(topic), kafka.address(topic)).rows) == 2
        kafka.send(topic, [at(2), at(70)], partition=1)
        rig.take(4)
        kafka.admin.create_partitions([confluent_kafka.admin.NewPartitions(topic, 3)])[topic].result()
        kafka.await_partitions(topic, 3)
        kafka.send(topic, [at(3), at(71)], partition=2)
        rig.take(6)
        kafka.send(topic, [at(300)], partition=1)
        rig.take(7)
        assert (rig.progress.held_by, rig.progress.late_rows, len(rig.logged_rows())) == (2, 1, 1)
        kafka.send(topic, [at(300)], partition=2)
        rig.take(8)
    assert rig.logged_rows() == [{"window_start": clock(0), "n": 2}, {"window_start": clock(60), "n": 2}]


def test_aborted_messages_are_not_read_and_leave_no_lag(kafka, create):
    topic, producer = kafka.new_topic(), kafka.producer(transactional_id="upstream")
    producer.list_topics(topic, 60)
    producer.init_transactions(60)
    for n, end in enumerate((producer.commit_transaction, producer.abort_transaction)):
        producer.begin_transaction()
        producer.produce(topic, json.dumps({"n": n}))
        producer.flush(60)
        end(60)
    result = replayed(f"FROM {topic}", kafka.address(topic))
    assert (result.rows, result.progress.lag) == ([{"n": 0}], 0)


def test_lost_offsets_and_a_recreated_topic_fail_loudly(kafka, create):
    topic = kafka.new_topic()
    rig, fresh = (Rig(create(f"FROM {topic}", kafka.address(topic))) for _ in range(2))
    kafka.send(topic, [{"n": 0}])
    rig.run(1)
    kafka.send(topic, [{"n": 1}, {"n": 2}])
    [removal] = kafka.admin.delete_records([confluent_kafka.TopicPartition(topic, 0, 2)]).values()
    removal.result()
    with pytest.raises(StreamError, match="no longer has offset 1"):
        rig.run(2)
    with fresh.running():
        fresh.take(1)
        kafka.admin.delete_topics([topic])[topic].result()
        kafka.new_topic(name=topic)
        kafka.send(topic, [{"n": 9}] * 9)
        with pytest.raises(StreamError, match="deleted and created again"):
            fresh.take(2)
    with pytest.raises(StreamError, match="deleted and created again"):
        fresh.run(2)
    assert fresh.logged_rows() == [{"n": 2}]
    with pytest.raises(StreamError, match="There is no topic absent"):
        replayed("FROM absent", kafka.address("absent"))


def test_the_environment_sets_kafkas_client(kafka, monkeypatch):
    monkeypatch.setenv("HEADRACE_KAFKA_SECURITY_PROTOCOL", "pigeon")
    with pytest.raises(StreamError, match=r"HEADRACE_KAFKA_ setting.*security.protocol"):
        replayed("FROM absent", kafka.address("absent"))


def test_a_changelog_dimension_is_followed_live(kafka, create, orders):
    shops = kafka.new_topic()
    sql = "SELECT id, name FROM orders LEFT JOIN shops USING (id)"
    rig = Rig(create(sql, append(orders, []), dimensions=[f"shops={kafka.address(shops)}"]))
    changes = [
        [],
        [{"id": 1, "name": "old"}, {"id": 1, "name": "new"}, b"torn"],
        [None],
        [{"id": 1, "name": "back"}],
    ]
    with rig.running():
        source = rig.engine._dimensions[0].feed.source
        for count, change in enumerate(changes, start=1):
            kafka.send(shops, change, key=b"1")
            sent = sum(map(len, changes[:count]))
            wait_for(lambda sent=sent: rig.engine.take_batch() or source._positions[0] == sent)
            append(orders, [{"id": 1}])
            rig.take(count)
    assert [row["name"] for row in rig.logged_rows()] == [None, "new", None, "back"]
    again = replayed(sql, f"file://{orders}", dimensions=[f"shops={kafka.address(shops)}"])
    assert (again.rows[0], again.set_aside) == ({"id": 1, "name": "back"}, {2: "It is not JSON."})


ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {
            "name": "price",
            "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}],
        },
        {"name": "due", "type": {"type": "int", "logicalType": "date"}},
    ],
}
TOTALS = f"SELECT sum(price)::TEXT AS total, max(due + 1) AS due FROM orders GROUP BY {MINUTE}"


def avro(price):
    content = io.BytesIO()
    order = {
        "ts": datetime(2026, 1, 1, tzinfo=UTC),
        "price": price and Decimal(price),
        "due": date(2026, 2, 1),
    }
    fastavro.schemaless_writer(content, ORDER, order)
    return content.getvalue()


def test_plain_avro_keeps_its_decimals_and_dates(kafka, tmp_path):
    topic, schema = kafka.new_topic(), tmp_path / "order.avsc"
    schema.write_text(json.dumps(ORDER))
    kafka.send(
        topic,
        [avro(None), avro("12345678901234567.89"), avro("1")[:-1], avro("1") + b"x", None, avro("0.10")],
    )
    result = replayed(on(topic, TOTALS), kafka.address(topic), schema=str(schema))
    assert result.rows == [{"total": "12345678901234567.99", "due": "2026-02-02"}]
    assert list(result.set_aside) == [2, 3, 4]


class Registry(BaseHTTPRequestHandler):
    PART = {"type": "record", "name": "Part", "fields": [{"name": "n", "type": "int"}]}
    LONGER = ORDER | {"fields": [*ORDER["fields"], {"name": "part", "type": "Part"}]}
    ANSWERS = {
        "/schemas/types": ["AVRO"],
        "/schemas/ids/1": {"schema": json.dumps(ORDER)},
        "/schemas/ids/2": {
            "schema": json.dumps(LONGER),
            "references": [{"name": "Part", "subject": "part", "version": 1}],
        },
        "/subjects/part/versions/1": {"schema": json.dumps(PART)},
        "/schemas/ids/3": {"schema": "{}", "schemaType": "JSON"},
    }

    def do_GET(self):
        status = 200 if self.path in self.ANSWERS else 404
        if self.headers["Authorization"] != f"Basic {base64.b64encode(b'me:secret').decode()}":
            status = 401
        self.send_response(self.server.outage if self.server.outage and "ids" in self.path else status)
        self.end_headers()
        self.wfile.write(json.dumps(self.ANSWERS.get(self.path, {"error_code": 40403})).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def registry():
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.outage, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_registry_gives_each_message_its_schema_and_is_waited_for(kafka, create, registry, monkeypatch):
    topic = kafka.new_topic()
    as_json = json.dumps(at(60, price="4.00")).encode()
    framed = [(1, avro("1.25")), (2, avro("2.50") + b"\x02"), (9, avro("8")), (3, as_json)]
    kafka.send(topic, [b"\0" + number.to_bytes(4) + content for number, content in framed])
    with pytest.raises(StreamError, match="status 401"):
        replayed(on(topic, TOTALS), kafka.address(topic), schema_registry=registry.url)

    monkeypatch.setenv("HEADRACE_SCHEMA_REGISTRY_AUTH", "me:secret")
    registry.outage = 503
    rig = Rig(create(on(topic, TOTALS), kafka.address(topic), schema_registry=registry.url))
    rig.stream.start()
    assert "status 503" in wait_for(lambda: rig.progress.warning)
    registry.outage = 0
    wait_for(lambda: rig.progress.rows_in == 4)
    assert (rig.logged_rows(), rig.progress.warning) == ([{"total": "3.75", "due": "2026-02-02"}], "")
    assert [json.loads(line)["message"] for line in rig.stream.folder.set_aside.tail(9)] == [
        "The registry has no schema 9."
    ]
