"""The manual's delivery, sent to a real server."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.projects import asset
from tests.runs.triggers.senders import declare_payouts
from tests.servers import wait_for

MANUAL = Path(__file__).parents[3] / "docs/triggers.md"


@pytest.mark.slow
def test_the_manuals_delivery_starts_a_run_and_an_eager_pipeline_follows(installation, folder):
    automation = {"condition": "eager", "debounce": "1s"}
    declare_payouts(folder).pipeline(
        "report", asset("gold.report", "FROM bronze.payouts"), automation=automation
    )
    server = installation.up(folder.path)
    creation = installation.command(
        "triggers", "endpoint", "create", "payouts", "payout", "--json", cwd=folder.path
    )
    endpoint = json.loads(creation.stdout)

    (script,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    variables = {"ADDRESS": server.address.rstrip("/") + endpoint["path"], "SECRET": endpoint["secret"]}
    printed = subprocess.check_output([sys.executable, "-c", script], env=variables, timeout=60)
    assert json.loads(printed)["replayed"] is False

    succeeded = "SELECT trigger_kind FROM runs_run WHERE status = 'succeeded' ORDER BY created_at"
    wait_for(lambda: len(installation.records(succeeded)) == 2)
    assert installation.records(succeeded) == [("webhook",), ("upstream",)]
    assert installation.query("FROM gold.report", folder.path) == [{"region": "NO"}]
    assert (
        "run #1, succeeded"
        in installation.command("triggers", "deliveries", "payouts", cwd=folder.path).stdout
    )
