"""A home that an earlier version left opens whole, and goes on from where it was."""

import json
import sqlite3
from contextlib import closing

import pytest

from benchmarks.client import Client
from tests.projects import deliver
from tests.servers import Installation
from tests.upgrades import kept_homes

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("archive", sorted(kept_homes.HOMES.iterdir()), ids=lambda path: path.name)
def test_a_kept_home_opens_whole(archive):
    with kept_homes.empty_folder() as folder, Installation(folder) as installation:
        kept_homes.unpack(archive, folder)
        project = folder / "shop"
        check_core(installation, project)
        if (installation.home / "streams").exists():
            check_rest(installation, project)


def rows(installation, project, sql):
    return [tuple(row.values()) for row in installation.query(sql, project)]


def check_core(installation, project):
    rounds = "SELECT round, count(*), sum(total) FROM gold.orders GROUP BY 1 ORDER BY 1"
    assert rows(installation, project, rounds) == [(1, 3, 0.75), (2, 3, 0.75)]
    assert "out of chain oil" in installation.command("runs", "logs", "broken#1", cwd=project).stdout
    [hold] = json.loads(installation.command("hold", "list", "--all", "--json").stdout)
    assert hold["reason"] == "No oil"

    server = installation.up(project)
    client = Client(server.address, (installation.folder / "token").read_text(), "shop")
    earlier = client.call("ListRuns", pipeline="orders", triggers=["TRIGGER_KIND_MANUAL"])["runs"]
    assert [run["status"] for run in earlier] == ["RUN_STATUS_SUCCEEDED"] * 2
    server.stop()
    # A repair executes the plan that the earlier version stored.
    installation.command("runs", "repair", "orders#1", "--task", "gold.latest", cwd=project)
    assert rows(installation, project, "SELECT round, count(*) FROM gold.latest GROUP BY 1") == [(1, 3)]
    installation.command("run", "orders", "-p", "round=3", cwd=project)
    assert rows(installation, project, rounds) == [(1, 3, 0.75), (2, 3, 0.75), (3, 3, 0.75)]


def check_rest(installation, project):
    installation.command("run", "ducks", cwd=project)
    assert rows(installation, project, "SELECT count(*) FROM gold.ducks") == [(4,)]
    deliver(project, "again.csv", kept_homes.FIRST_FILE)
    deliver(project, "second.csv", "id,email\n3,cy@example.com\n")
    installation.command("run", "people", cwd=project)
    assert rows(installation, project, "SELECT id::INT FROM bronze.people ORDER BY 1") == [(1,), (2,), (3,)]
    kept_homes.stream_clicks(installation, project, "10:01:07", "10:02:00")
    assert rows(installation, project, "SELECT n FROM gold.clicks ORDER BY window_start") == [(1,), (3,)]


def test_a_home_that_a_newer_version_has_migrated_is_refused(installation):
    with closing(sqlite3.connect(installation.home / "headrace.sqlite3")) as database, database:
        database.execute("INSERT INTO django_migrations VALUES (NULL, 'runs', '9999_later', '2030-01-01')")
    assert "newer Headrace" in installation.command("project", "list", expect=1).stderr
