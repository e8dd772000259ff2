import json
import re

import pytest
from django.core.management import call_command


@pytest.fixture
def headrace(shop, capsys, monkeypatch):
    monkeypatch.setattr("console.commands.HeadraceCommand.needs_home", False)
    monkeypatch.chdir(shop.path)

    def run(line):
        call_command(*line.split())
        return capsys.readouterr()

    return run


def test_a_backfill_is_checked_confirmed_cancelled_and_resumed(shop, headrace):
    checked = headrace("backfill start daily --from 2024-01-01 --to 2024-01-03 -p label=again --check").out
    assert "2024-01-02" in checked
    confirmation, backfill_id = re.search(r"headrace (backfill confirm (\S+) .*)", checked).groups()
    confirmed = headrace(confirmation)
    assert "2 pending, 1 running" in confirmed.out
    assert "No worker is alive" in confirmed.err
    assert "3 cancelled" in headrace(f"backfill cancel {backfill_id} --cancel-running").out
    headrace(f"backfill resume {backfill_id}")
    shop.work()
    assert re.search(r"2024-01-03 +succeeded", headrace(f"backfill show {backfill_id}").out)
    assert "3 succeeded" in headrace("backfill list").out
    assert [each["id"] for each in json.loads(headrace("backfill list daily --json").out)] == [backfill_id]
    assert shop.rows("SELECT DISTINCT label FROM gold.days") == [("again",)]


def test_partitions_are_listed_with_their_states(shop, headrace):
    run = shop.run("daily", partition_key="2024-01-02")
    assert json.loads(headrace("partitions daily --status succeeded --json").out) == [
        {"key": "2024-01-02", "status": "succeeded", "runId": str(run.pk)}
    ]
    listed = headrace("partitions daily --limit 2").out
    assert "(2 rows)\nIn all: 1 succeeded, 0 failed, 0 running" in listed
