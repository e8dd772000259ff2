"""A parser understands its input or refuses it in words of its own. Anything else is a crash."""

import json
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import islice
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.api.messages import ListRunsRequest
from console.api.paging import Pager
from console.errors import InvalidArgument
from pipelines.spec.column_types import parse_type
from pipelines.spec.cron import parse_cron
from pipelines.spec.durations import parse_duration, spell_duration
from pipelines.spec.fires import fires_after
from pipelines.spec.parameters import InvalidValues, resolve_values
from pipelines.spec.partitions import BadKey, partitions_of
from pipelines.spec.plans import Parameter, ParameterType, PartitionsPlan
from pipelines.spec.streams.definition import Definition
from pipelines.spec.streams.query import plan_query
from pipelines.spec.streams.refusals import StreamError
from runs.models import Run
from runs.paging import newest_first
from runs.schedules.wording import full_description
from runs.triggers.payloads import parameters_from
from tests.fuzzing.strategies import fuzzed, near
from tests.pipelines.spec.projects import compiled, pipeline

NOW = datetime(2026, 3, 8, 6, tzinfo=UTC)


def parsed(parse, text):
    """None if it is refused. Python's own ValueErrors, which name no remedy, end in no full stop."""
    try:
        return parse(text)
    except ValueError as refusal:
        message = str(refusal)
    assert message.endswith("."), message
    return None


@fuzzed
@given(near("1h30m", "0.5s", "87600h", "250ms", "1h2m3.000001s", "1000000m"))
def test_a_duration_is_spelled_so_that_it_reads_back(text):
    if (duration := parsed(parse_duration, text)) is not None:
        assert parse_duration(spell_duration(duration)) == duration


@fuzzed
@given(
    near("30 2 * * *", "*/15 9-17 1,15 jan-mar mon-sun", "0 0 29 2 */7", "5/20 0 31 4,5 7", "@daily"),
    st.sampled_from(["UTC", "America/New_York", "Australia/Lord_Howe"]),
)
def test_a_cron_that_is_accepted_fires_in_order_and_has_words(text, zone):
    if parsed(parse_cron, text):
        fires = list(islice(fires_after(text, zone, NOW), 3))
        assert fires == sorted({fire for fire in fires if fire > NOW})
        assert full_description(text)


@fuzzed
@given(near("decimal(18,2)", "list<map<string,int>>", "struct<a int, b list<date>>", "text[]"))
def test_a_column_type_is_spelled_so_that_it_reads_back(text):
    if kind := parsed(parse_type, text):
        assert parse_type(str(kind)) == kind


@fuzzed
@given(
    st.sampled_from(get_args(ParameterType)),
    near("42", "-12.50", "true", "2026-07-01", "2026-07-01T09:00:00.25-04:00", "north"),
)
def test_a_parameters_value_has_one_spelling(kind, text):
    parameters = [Parameter(name="p", type=kind, values=("north",))]
    try:
        [value] = resolve_values(parameters, {"p": text})
    except InvalidValues as refusal:
        message = refusal.problems["p"]
    else:
        message = "Must"
        assert resolve_values(parameters, {"p": value.value}) == (value,)
    assert message.startswith("Must")


@fuzzed
@given(
    st.sampled_from(["hourly", "daily", "weekly", "monthly"]), near("2026-03-09", "2026-03-08T05", "2026-03")
)
def test_a_partition_has_one_key(granularity, key):
    partitions = partitions_of(PartitionsPlan(kind="time", granularity=granularity, start=date(2020, 1, 1)))
    with suppress(BadKey):
        assert partitions.key(partitions.index(key)) == key
        assert partitions.bounds(key).start < partitions.bounds(key).end


@fuzzed
@given(
    near("/order/lines/0/sku", "/a~1b/~0", "/order/lines/1", "/order/id/0", "/order/lines/0/sku/0"),
    near('{"order": {"id": 17, "lines": [{"sku": "x"}, true]}, "a/b": {"~": 1.50}}'),
)
def test_a_pointer_finds_a_whole_value_of_the_body_or_is_refused(pointer, body):
    webhook = {"name": "shop", "parameters": {"p": {"from": pointer}}}
    spec = f"parameters: [{{name: p, type: string}}]\ntriggers: {json.dumps({'webhooks': [webhook]})}"
    compilation = compiled(pipeline(spec))
    if compilation.plan:
        [plan] = compilation.plan.pipelines
        with suppress(InvalidArgument):
            value = parameters_from(body.encode(errors="surrogatepass"), plan.webhooks[0], plan)["p"]
            assert value in leaves(json.loads(body, parse_int=str, parse_float=str))
    else:
        assert compilation.findings[0].rule != "unknown-key"


def leaves(value):
    if isinstance(value, dict | list):
        return [
            leaf for each in (value.values() if isinstance(value, dict) else value) for leaf in leaves(each)
        ]
    return [json.dumps(value) if isinstance(value, bool) else value]


@fuzzed
@given(
    near(
        "SELECT TUMBLE(ts, INTERVAL 1 MINUTE), shop, count(*) AS n FROM orders GROUP BY 1, 2",
        "SELECT HOP(ts, INTERVAL '5 seconds', INTERVAL 10 SECOND) AS w, avg(o.total) FILTER (total > 0) "
        "FROM orders o LEFT JOIN shops s USING (shop) WHERE s.open GROUP BY ALL HAVING max(total) > 1",
        "SELECT window_start, list(id ORDER BY ts) FROM orders GROUP BY SESSION(ts, INTERVAL 1.5 HOUR), id",
        "SELECT *, list_transform(tags, x -> upper(x)) FROM orders JOIN shops ON orders.shop = shops.shop",
        words=("NULL", "DISTINCT", "OVER ()", "MONTH", "COLUMNS(*)", "ROLLUP", "(SELECT 1)", "#1", "?"),
    ),
    near("5 seconds", "INTERVAL '1' DAY", "10s"),
)
def test_a_stream_is_planned_or_refused(sql, delay):
    with suppress(StreamError):
        definition = Definition.from_flags(
            "orders", sql, "file:///orders", watermark_delay=delay, dimensions=["shops=file:///shops"]
        )
        query = plan_query(definition)
        assert bool(query.select) != bool(query.windowing)


@fuzzed
@given(st.data())
def test_only_a_page_token_that_was_issued_is_read(data):
    issued = Pager(ListRunsRequest(project="shop")).token(["position", 7])
    token = data.draw(near(issued).filter(lambda text: "\ud800" not in text))  # no message can hold one
    request = ListRunsRequest(project="shop", page_token=token)
    if token in (issued, ""):
        assert Pager(request).after == (["position", 7] if token else None)
    else:
        with pytest.raises(InvalidArgument):
            Pager(request)


@fuzzed
@given(before=near("20260308T060000.000001Z_" + "ab" * 16, "00010101T000000.000000Z_" + "00" * 16))
def test_a_link_to_a_page_of_runs_is_followed_or_refused(db, before):
    with suppress(InvalidArgument):
        assert list(newest_first(Run.objects.all(), before=before)) == []
