"""The Connect protocol, and requests that are wrong in every way."""

import base64
import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.db import OperationalError, connection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from protobuf.wkt import Timestamp

import console.api
from console.api import calls, messages
from console.api.generated.google.rpc.bad_request_pb import BadRequest
from runs import states
from tests.api.callers import PATH, Refusal

MIB = 1024 * 1024


def test_the_generated_code_is_current(tmp_path):
    source = Path(console.api.__file__).parent
    copy = shutil.copytree(source, tmp_path / "api", ignore=shutil.ignore_patterns("generated"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["buf", "generate"], cwd=copy, env={**os.environ, "PATH": path}, check=True)

    def generated(folder):
        return {file.relative_to(folder): file.read_text() for file in folder.glob("generated/**/*.py")}

    assert generated(source) == generated(copy) != {}, "run `make generate`"


@pytest.mark.parametrize("name", ["RunStatus", "TaskStatus", "AttemptStatus", "TriggerKind"])
def test_the_api_has_a_word_for_every_state(name):
    words = {value.name.lower() for value in getattr(messages, name)}
    assert words == {"unspecified", *getattr(states, name).values}


def test_json_and_binary_give_the_same_answer_by_post_and_by_get(api, orders):
    request = messages.GetRunRequest(project="shop", run_id=str(orders.run("orders").pk))
    packed = base64.urlsafe_b64encode(gzip.compress(request.to_binary())).rstrip(b"=")
    in_json = [
        api.send("GetRun", request.to_json(), "application/json; charset=utf-8"),
        api.send("GetRun", {"project": "shop", "run_id": request.run_id}),
        api.client.get(PATH + "GetRun", {"connect": "v1", "encoding": "json", "message": request.to_json()}),
        api.client.get(PATH + "GetRun", {"message": request.to_json()}),
    ]
    in_binary = [
        api.send("GetRun", request.to_binary(), "application/proto"),
        api.client.get(
            PATH + "GetRun", {"encoding": "proto", "base64": 1, "compression": "gzip", "message": packed}
        ),
    ]
    answers = [messages.GetRunResponse.from_json(response.content) for response in in_json]
    answers += [messages.GetRunResponse.from_binary(response.content) for response in in_binary]
    assert answers[0].run.status == messages.RunStatus.SUCCEEDED
    assert all(answer == answers[0] for answer in answers)
    assert all("no-store" in response["Cache-Control"] for response in in_json + in_binary)


def test_an_answer_is_compressed_only_on_request(api):
    plain = api.send("ListPipelines", {"project": "shop"})
    packed = api.send("ListPipelines", {"project": "shop"}, **{"Accept-Encoding": "gzip"})
    assert "Content-Encoding" not in plain
    assert gzip.decompress(packed.content) == plain.content


def test_only_the_calls_that_read_take_a_get(api):
    for call in calls.METHODS:
        response = api.client.get(PATH + call, {"encoding": "json", "message": "{}"})
        reads = call.startswith(("Get", "List")) and call != "GetPipelineFile"
        assert (response.status_code != 405) == reads, call
    assert api.client.get(PATH + "StartRun")["Allow"] == "POST"
    assert Refusal(api.client.delete(PATH + "GetRun")).reason == "method_not_allowed"


@pytest.mark.parametrize("call", ["Nope", "", "getrun", "GetRun/", "GetRun%0A", "%00"])
def test_an_unknown_call_is_a_connect_error(api, call):
    refusal = Refusal(api.send(call, {}))
    assert (refusal.status, refusal.code, refusal.reason) == (404, "unimplemented", "unknown_call")


def test_a_request_that_cannot_be_read_is_refused_without_being_quoted(api):
    known = messages.ListRunsRequest(project="shop").to_binary()
    not_json = [b"{hush", b"[]", b'"hush"', b"null", b" ", b'{"project":"\xff"}', b"[" * 100_000]
    not_json += [b'{"project":"shop","project":"hush"}', b'{"pageSize":' + b"9" * 5000 + b"}"]
    not_binary = [
        b"\xff\xff",
        b"\x0a\x7fhush",
        b"\x0a\x03\xed\xa0\x80",
        known + b"\xf8\x01\x01",
        b"\x0b" * 9999,
    ]
    responses = [api.send("ListRuns", body) for body in not_json]
    responses += [api.send("ListRuns", body, "application/proto") for body in not_binary]
    responses += [
        api.send("ListRuns", b"hush", **{"Content-Encoding": "gzip"}),
        api.send("ListRuns", b"{}", **{"Connect-Protocol-Version": "hush"}),
        api.send("ListRuns", b"{}", **{"Connect-Timeout-Ms": "hush"}),
        api.client.get(PATH + "ListRuns"),
        api.client.get(PATH + "ListRuns?base64=1&message=h"),
        api.client.get(PATH + 'ListRuns?message={"project":"%ED%A0%80"}'),
    ]
    for refusal in map(Refusal, responses):
        assert (refusal.code, refusal.reason) == ("invalid_argument", "malformed_request")
        assert "hush" not in refusal.text


def test_a_bad_field_is_named_and_its_value_is_not(api):
    cases = [
        ("ListRuns", {"statuses": ["FAILED"]}, "statuses"),
        ("ListRuns", {"statuses": [99]}, "statuses"),
        ("ListRuns", {"statuses": ["RUN_STATUS_UNSPECIFIED"]}, "statuses"),
        ("ListRuns", {"statuses": "hush"}, "statuses"),
        ("ListRuns", {"triggers": [None]}, "triggers"),
        ("ListRuns", {"view": "hush"}, "view"),
        ("ListRuns", {"view": 2**40}, "view"),
        ("ListRuns", {"status": "hush"}, "status"),
        ("ListRuns", {"a\0\ud800": "hush"}, "a??"),
        ("ListRuns", {"pageSize": -1}, "pageSize"),
        ("ListRuns", {"pageSize": 2**31}, "pageSize"),
        ("ListRuns", {"pageSize": 1.5}, "pageSize"),
        ("ListRuns", {"pageSize": 1, "page_size": 2}, "pageSize"),
        ("ListRuns", {"pageToken": "hush"}, "pageToken"),
        ("ListRuns", {"since": "hush"}, "since"),
        ("ListRuns", {"since": "0000-01-01T00:00:00Z"}, "since"),
        ("ListRuns", {"since": "0001-01-01T00:00:00+10:00"}, "since"),
        ("ListRuns", {"until": "10000-01-01T00:00:00Z"}, "until"),
        ("ListRuns", {"until": "2026-02-30T00:00:00Z"}, "until"),
        ("ListRuns", {"since": "2026-01-02T00:00:00Z", "until": "2026-01-01T00:00:00Z"}, "until"),
        ("ListRuns", {"project": ""}, "project"),
        ("ListRuns", {"principal": "hush" * 10_000}, "principal"),
        ("GetRun", {}, "runId"),
        ("StartRun", {}, "pipeline"),
        ("StartRun", {"pipeline": "orders", "idempotencyKey": "hush" * 51}, "idempotencyKey"),
        ("StartRun", {"pipeline": "orders", "partitionKey": "hush"}, "partitionKey"),
        ("StartRun", {"parameters": ["hush"]}, "parameters"),
        ("StartRun", {"parameters": dict.fromkeys(map(str, range(1001)), "hush")}, "parameters"),
        ("StartRun", {"parameters": {"size": ["hush"]}}, "parameters.size"),
        ("StartRun", {"parameters": {"region": "hush\0"}}, "parameters.region"),
        ("StartRun", {"parameters": {"region": "hush\udc00"}}, "parameters.region"),
        ("StartRun", {"parameters": {"\0": "hush"}}, "parameters.?"),
        ("StartRun", {"parameters": {"\ud800": "hush"}}, "parameters.?"),
        ("StartRun", {"assets": ["hush\0"]}, "assets"),
        ("PlaceHold", {"reason": "a drill"}, "expiresInSeconds"),
        ("PlaceHold", {"reason": "a drill", "expiresInSeconds": 259201}, "expiresInSeconds"),
        ("PlaceHold", {"reason": "no", "expiresInSeconds": 1}, "reason"),
        ("PlaceHold", {"cancelActive": "hush"}, "cancelActive"),
    ]
    for call, fields, named in cases:
        refusal = api.refusal(call, **fields)
        assert (refusal.code, refusal.fields) == ("invalid_argument", [named]), fields
        assert "hush" not in refusal.text


def test_the_first_and_last_times_there_are_can_be_given(api, orders):
    orders.start("orders")
    ends = {"since": "0001-01-01T00:00:00Z", "until": "9999-12-31T23:59:59.999999999Z"}
    assert len(api.call("ListRuns", **ends)["runs"]) == 1


def test_no_text_field_of_any_call_takes_a_nul_or_a_lone_surrogate(api):
    for call in calls.handlers():
        empty = calls.METHODS[call].input.type()
        for field in (field for field in empty.desc().fields if empty[field] == ""):
            for text in ("a\0", "a\ud800"):
                assert api.refusal(call, **{field.json_name: text}).fields == [field.json_name]


def test_a_binary_request_is_checked_as_strictly(api):
    cases = [
        (b"\x20\x63", "statuses"),
        (b"\x58\x63", "view"),
        (messages.ListRunsRequest(principal="\0").to_binary(), "principal"),
        (messages.ListRunsRequest(since=Timestamp(seconds=2**62)).to_binary(), "since"),
        (messages.ListRunsRequest(until=Timestamp(nanos=-1)).to_binary(), "until"),
    ]
    for body, named in cases:
        assert Refusal(api.send("ListRuns", body, "application/proto")).fields == [named]


def test_a_bad_request_detail_decodes_as_googles(api):
    (detail,) = api.refusal("StartRun", pipeline="orders", parameters={"size": "11"}).details
    (violation,) = BadRequest.from_binary(base64.b64decode(detail["value"] + "==")).field_violations
    assert (detail["type"], violation.field) == ("google.rpc.BadRequest", "parameters.size")


def test_a_body_may_be_one_mebibyte_and_no_more_even_when_compressed(api):
    largest = b'{"project":"shop"}'.ljust(MIB)
    for pack, headers in ((bytes, {}), (gzip.compress, {"Content-Encoding": "gzip"})):
        assert api.send("ListRuns", pack(largest), **headers).status_code == 200
        for body in (largest + b" ", largest * 8):
            refusal = Refusal(api.send("ListRuns", pack(body), **headers))
            assert (refusal.code, refusal.reason) == ("resource_exhausted", "request_too_large")


def test_an_encoding_that_is_not_spoken_is_refused(api):
    for content_type in ("text/plain", "application/grpc", "application/connect+json", "multipart/form-data"):
        assert Refusal(api.send("ListRuns", b"{}", content_type)).status == 415
    assert Refusal(api.client.get(PATH + "ListRuns", {"encoding": "xml", "message": "{}"})).status == 415
    assert (
        Refusal(api.send("ListRuns", b"{}", **{"Content-Encoding": "br"})).reason == "unsupported_compression"
    )


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["orders", "dev"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_no_request_is_an_internal_error(api, data):
    call = data.draw(st.sampled_from(sorted(calls.handlers())))
    names = st.sampled_from([field.json_name for field in calls.METHODS[call].input.fields])
    fields = data.draw(st.dictionaries(names, _VALUES, max_size=2))
    assert api.send(call, json.dumps({"project": "shop", **fields})).status_code < 500
    assert api.send(call, b"\x0a\x04shop" + data.draw(st.binary()), "application/proto").status_code < 500


def test_a_fault_is_logged_and_its_text_stays_on_the_server(api, monkeypatch, caplog):
    def broken(request, *, actor, now):
        raise KeyError("an inner detail")

    monkeypatch.setitem(calls.handlers(), "ListRuns", broken)
    refusal = api.refusal("ListRuns")
    assert (refusal.status, refusal.code) == (500, "internal")
    assert "inner detail" not in refusal.text
    assert "inner detail" in caplog.text


@pytest.mark.parametrize("failing", ["", "runs_run"])
def test_a_database_outage_is_unavailable(api, failing):
    def outage(execute, sql, *arguments):
        if failing in sql:
            raise OperationalError("db.internal refused the connection")
        return execute(sql, *arguments)

    with connection.execute_wrapper(outage):
        refusal = api.refusal("ListRuns")
    assert (refusal.status, refusal.code, refusal.reason) == (503, "unavailable", "unavailable_retry")
    assert "db.internal" not in refusal.text
