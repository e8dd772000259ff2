import subprocess
import sys
from datetime import timedelta

import pytest

from pipelines.plane.streams.control import check
from pipelines.spec.streams.definition import Definition
from pipelines.spec.streams.refusals import StreamError
from tests.pipelines.streams.rigs import COUNTS, MINUTE, append

TOPIC = "kafka://127.0.0.1:9/orders"  # never asked


def test_a_definition_keeps_absolute_paths_and_reads_intervals_both_ways(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    definition = Definition.from_flags(
        "Orders_1",
        COUNTS,
        TOPIC,
        watermark_delay="1m30s",
        dimensions=["d=file://d.ndjson"],
        progress_interval="0 seconds",
    )
    assert definition.dimensions == (("d", f"file://{tmp_path}/d.ndjson"),)
    assert (definition.watermark_delay, definition.progress_interval) == (timedelta(seconds=90), timedelta(0))
    assert Definition.from_flags("a", COUNTS, TOPIC, watermark_delay="2 days").watermark_delay == timedelta(
        days=2
    )
    assert Definition.from_json(definition.to_json()) == definition


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"name": "_x"}, "a letter or a digit"),
        ({"name": "../x"}, "a letter or a digit"),
        ({"source": "orders"}, "--from is not an address"),
        ({"source": "kafka://me:hunter2@broker/orders"}, "HEADRACE_KAFKA_SASL_PASSWORD"),
        ({"source": "file://nowhere.ndjson"}, "nowhere.ndjson cannot be read"),
        ({"sink": TOPIC}, "its own rows"),
        ({"sink": "table://orders"}, "layer.table"),
        ({"checkpoint_every": 0}, "Write 1 to"),
        ({"watermark_delay": "soon"}, "--watermark-delay is not an interval"),
        ({"watermark_delay": "5s", "sql": "FROM orders"}, "would do nothing"),
        ({"dimensions": [f"d={TOPIC}"]}, "does not join the dimension d"),
        ({"schema": "a.avsc", "schema_registry": "http://127.0.0.1:9"}, "not both"),
        ({"schema": __file__}, "not the Avro schema"),
        ({"schema_registry": "http://me:hunter2@127.0.0.1:9"}, "HEADRACE_SCHEMA_REGISTRY_AUTH"),
    ],
)
def test_a_bad_flag_is_refused_with_its_remedy(flags, said):
    with pytest.raises(StreamError, match=said) as refusal:
        check(Definition.from_flags(**{"name": "a", "sql": COUNTS, "source": TOPIC, **flags}))
    assert refusal.value.code == "invalid"
    assert "hunter2" not in refusal.value.message


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("DELETE FROM orders", "not a plain SELECT"),
        ("SELECT getenv('HOME') FROM orders", "getenv is not allowed"),
        ("SELECT getvariable('a') FROM orders", "no parameters"),
        ("FROM read_csv('files/a.csv')", "A table function cannot"),
        ("FROM payments", "the topic is orders"),
        ("FROM orders ORDER BY ts", "ORDER BY cannot"),
        ("FROM orders LIMIT 1", "LIMIT cannot"),
        ("SELECT DISTINCT a FROM orders", "SELECT DISTINCT cannot"),
        ("FROM orders UNION ALL FROM orders", "UNION cannot"),
        ("WITH a AS (FROM orders) FROM a", "WITH cannot"),
        ("SELECT lag(a) OVER () FROM orders", r"lag\(\) OVER cannot"),
        ("FROM orders WHERE a IN (FROM d)", "A subquery cannot"),
        ("FROM orders RIGHT JOIN d USING (a)", "RIGHT JOIN cannot"),
        ("FROM orders, d", "CROSS JOIN cannot"),
        ("FROM orders JOIN payments USING (a)", "two streams cannot be joined"),
        ("FROM d JOIN orders USING (a)", "Put the stream first"),
        ("SELECT a, b AS a FROM orders JOIN d USING (a)", "two columns named a"),
        ("SELECT uper(a) FROM orders JOIN d USING (a)", "uper does not exist"),
        ("SELECT a, count(*) FROM orders GROUP BY a", "only over windows"),
        (f"SELECT a, count(*) FROM orders GROUP BY {MINUTE}", "a varies within a window"),
        (f"SELECT count(*) FROM orders GROUP BY ROLLUP (a, {MINUTE})", "ROLLUP"),
        (f"SELECT count(*) FROM orders GROUP BY {MINUTE}, SESSION(ts, '1 minute')", "two different windows"),
        (f"SELECT count(*) FROM orders GROUP BY a::TEXT COLLATE NOCASE, {MINUTE}", "COLLATE"),
        ("SELECT count(*) FROM orders GROUP BY HOP(ts, '1 minute')", r"Write HOP\(ts, slide, size\)"),
        ("SELECT count(*) FROM orders GROUP BY HOP(ts, '1 hour', '1 minute')", "times the slide"),
        ("SELECT count(*) FROM orders GROUP BY TUMBLE(ts, INTERVAL 1 MONTH)", "Months"),
        ("SELECT count(*) FROM orders GROUP BY TUMBLE(ts, size)", "not a constant interval"),
        ("SELECT count(*) FROM orders JOIN d USING (a) GROUP BY TUMBLE(d.ts, '1 hour')", "from a dimension"),
    ],
)
def test_what_cannot_be_streamed_is_refused_by_name(sql, said, orders):
    dimensions = [f"d={append(orders, [])}"] if " d" in sql else []
    with pytest.raises(StreamError, match=said):
        check(Definition.from_flags("a", sql, TOPIC, dimensions=dimensions))


@pytest.mark.slow
def test_control_loads_no_engine_and_a_file_needs_no_kafka(orders):
    script = f"""
import sys
from pipelines.plane.streams.control import Definition, StreamError, check
assert not {{"duckdb", "pyarrow", "pydantic", "django"}} & set(sys.modules)
sys.modules["confluent_kafka"] = sys.modules["fastavro"] = None
from pipelines.plane.streams.replay import replay
replay(Definition("a", "FROM orders", {append(orders, [{"a": 1}])!r}), on_row=print)
check(Definition("a", "FROM orders", {TOPIC!r}))
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.stdout == '{"a":1}\n'
    assert "Kafka needs the extra" in ended.stderr
