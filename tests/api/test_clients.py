"""The examples in docs/api.md, as they are written there, against a real `headrace up`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from connectrpc.code import Code
from connectrpc.errors import ConnectError

from console.api import messages
from console.api.generated.google.rpc.bad_request_pb import BadRequest
from console.api.generated.runninglake.v1.run_service_connect import RunServiceClientSync
from pipelines import sample
from tests.servers import Installation

pytestmark = pytest.mark.slow

GUIDE = (Path(__file__).parents[2] / "docs" / "api.md").read_text()


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("api") / "installation")
    try:
        address = installation.up().address.rstrip("/")
        token = installation.command("token", "create", "--service", "ci").stdout.strip()
        yield installation.environment | {"HEADRACE_URL": address, "HEADRACE_TOKEN": token}
    finally:
        installation.close()


def printed_by_examples(language, command, environment):
    script = "".join(re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL))
    done = subprocess.run([*command, script], env=environment, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_curl_drives_a_run_from_start_to_finish(environment):
    status, listing = printed_by_examples("bash", ["bash", "-ec"], environment).split("\n", 1)
    assert status == "RUN_STATUS_SUCCEEDED"
    assert "build-41" in [run.idempotency_key for run in messages.ListRunsResponse.from_json(listing).runs]


def test_the_generated_client_drives_a_run_from_start_to_finish(environment):
    status, *tasks = printed_by_examples("python", [sys.executable, "-c"], environment).splitlines()
    assert status == "SUCCEEDED"
    assert tasks
    assert all(re.fullmatch(r"bronze\.\S+ \[[1-9]\d*\]", task) for task in tasks)


def test_the_generated_client_reads_by_get_and_understands_refusals(environment):
    headers = {"Authorization": f"Bearer {environment['HEADRACE_TOKEN']}"}
    with RunServiceClientSync(environment["HEADRACE_URL"]) as client:
        request = messages.ListPipelinesRequest(project=sample.NAME)
        assert len(client.list_pipelines(request, headers=headers, use_get=True).pipelines) == 4
        start = messages.StartRunRequest(project=sample.NAME, pipeline="trips", parameters={"nope": "1"})
        with pytest.raises(ConnectError) as refused:
            client.start_run(start, headers=headers)
    assert refused.value.code == Code.INVALID_ARGUMENT
    assert refused.value.details[0].value(BadRequest).field_violations[0].field == "parameters.nope"
