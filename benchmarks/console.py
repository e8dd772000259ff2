"""How quickly each page and each list call answers, over HTTP, with 1,000 pipelines and a long history.

Each is asked for twice to warm the process, and then timed. Add a page to PAGES, or a call to CALLS.
"""

import argparse
import gzip
import http.client
import math
import re
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from http.cookies import SimpleCookie
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit
from uuid import UUID

import psutil

from benchmarks.client import Client
from benchmarks.history import TASKS, write_history
from tests.production import Production
from tests.projects import Folder, asset
from tests.servers import PASSWORD, Background, Installation
from tests.services import PostgreSQL, Redis

PIPELINES = 1000
TARGET_MS = 100
RUN_PAGE_TARGET_BYTES = 150_000

# p0500 has a long history. `real` has really run, so its tables hold rows. `daily` has partitions.
HERE = "/projects/large/dev"
PAGES = [
    f"{HERE}/overview/",
    f"{HERE}/overview/?only=failed",
    f"{HERE}/notices/",
    "/search/?q=p05",
    "/search/?q=owner:team7",
    "/search/?q=p05+%2312",
    "/search/?q={run}",
    f"{HERE}/pipelines/",
    f"{HERE}/pipelines/?page=10",
    f"{HERE}/pipelines/p0500/",
    f"{HERE}/pipelines/p0500/schedule/",
    f"{HERE}/pipelines/p0500/spec/",
    f"{HERE}/pipelines/p0500/start/",
    f"{HERE}/pipelines/p0500/triggers/",
    f"{HERE}/pipelines/real/files/",
    f"{HERE}/pipelines/real/files/DESIGN.md",
    f"{HERE}/pipelines/real/design/",
    f"{HERE}/pipelines/daily/partitions/",
    f"{HERE}/pipelines/daily/backfill/",
    f"{HERE}/runs/",
    f"{HERE}/runs/?status=active",
    f"{HERE}/runs/?status=failed",
    f"{HERE}/runs/?status=cancelled",
    f"{HERE}/runs/?status=failed&pipeline=p0500",
    f"{HERE}/runs/repair/?{{five_failed}}",
    f"{HERE}/logs/",
    f"{HERE}/logs/?q=nowhere",
    f"{HERE}/logs/?q=convert&level=error&pipeline=p0500",
    "/runs/{run}/",
    "/runs/{run}/repair/",
    "/runs/{run}/compare/",
    "/backfills/{backfill}/",
    f"{HERE}/tables/",
    f"{HERE}/tables/gold.real/",
    *(f"{HERE}/tables/gold.real/{tab}/" for tab in ("rows", "profile", "commits")),
    f"{HERE}/tables/gold.p0500/",
    f"{HERE}/tables/gold.p0500/checks/",
    f"{HERE}/lineage/",
    f"{HERE}/lineage/?table=gold.p0500",
    f"{HERE}/lineage/?table=gold.p0500&column=n",
    f"{HERE}/volumes/",
    f"{HERE}/streams/",
    f"{HERE}/query/",
    f"{HERE}/revisions/",
    f"{HERE}/hold/",
    "/holds/",
    "/holds/{hold}/",
    "/incidents/",
    "/account/",
    *(f"/admin/{tab}/" for tab in ("people", "groups", "roles", "services", "projects")),
    *(f"/admin/{tab}/" for tab in ("workers", "rates", "audit", "channels")),
]
CALLS: list[tuple[str, dict[str, Any]]] = [
    ("ListPipelines", {}),
    ("ListRuns", {}),
    ("ListRuns", {"view": "RUN_VIEW_WITH_TASK_STATES"}),
    ("ListRuns", {"pipeline": "p0500"}),
    ("ListRuns", {"statuses": ["RUN_STATUS_TIMED_OUT", "RUN_STATUS_CANCELLED"]}),
    ("ListRuns", {"triggers": ["TRIGGER_KIND_WEBHOOK"]}),
    ("ListRuns", {"principal": "user:0"}),
    ("ListAssetMaterializations", {"pipeline": "p0500"}),
    ("ListScheduleTicks", {"pipeline": "p0500"}),
    ("ListPartitions", {"backfillId": "{backfill}"}),
    ("ListBackfills", {"pipeline": "daily"}),
    ("ListHolds", {}),
]


class Browser:
    """Signed in as the admin, on one kept-alive connection, with no cache."""

    def __init__(self, address: str) -> None:
        self.connection = http.client.HTTPConnection(urlsplit(address).netloc)
        self.cookies = SimpleCookie()
        self.get("/sign-in/")
        token = self.cookies["headrace_csrf"].value
        form = {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": token}
        self._send("POST", "/sign-in/", urlencode(form), expect=302)

    def get(self, path: str) -> bytes:
        """The body as it was sent, which may be compressed."""
        return self._send("GET", path, None, expect=200)

    def transfer_of(self, path: str) -> int:
        page = self.get(path)
        files = set(re.findall(r'(?:href|src)="(/static/[^"]+)"', gzip.decompress(page).decode()))
        return len(page) + sum(len(self.get(file)) for file in files)

    def _send(self, method: str, path: str, body: str | None, *, expect: int) -> bytes:
        headers = {
            "Accept-Encoding": "gzip",
            "Content-Type": "application/x-www-form-urlencoded",
            "Cookie": "; ".join(f"{name}={cookie.value}" for name, cookie in self.cookies.items()),
        }
        self.connection.request(method, path, body, headers)
        response = self.connection.getresponse()
        content = response.read()
        if response.status != expect:
            sys.exit(f"{path} answered {response.status}.")
        for cookie in response.headers.get_all("Set-Cookie", []):
            self.cookies.load(cookie)
        return content


def write_project(folder: Path) -> Path:
    project, (first, last) = Folder(folder / "large"), TASKS
    checks = [{"type": "not_null", "column": "n", "severity": "warn"}]
    for count, name in enumerate([*(f"p{count:04}" for count in range(PIPELINES)), "real"]):
        project.pipeline(
            name,
            asset(f"{first}.{name}", "SELECT range AS n FROM range(1000)"),
            asset(f"{last}.{name}", f"FROM {first}.{name}", checks=[] if count % 10 else checks),
            owner=f"team{count % 40}@example.com",
            tags=[f"area{count % 12}"],
            schedule={"cron": f"{count % 60} {count % 24} * * *"},
            **({"designDoc": "DESIGN.md"} if name == "real" else {}),
        )
    project.write("pipelines/real/DESIGN.md", "# Real\n\nIts rows are copied to make the history.\n")
    partitions = {"kind": "time", "granularity": "daily", "start": "2024-01-01", "column": "day"}
    one_day = asset("gold.daily", "SELECT getvariable('rl_partition_start') AS day")
    return project.pipeline("daily", one_day, partitions=partitions).path


def install(stack: ExitStack, folder: Path, production: bool) -> Installation:
    """With the project applied and one real run, and nothing left running."""
    project = write_project(folder)
    if not production:
        installation = stack.enter_context(Installation(folder))
        _finish(installation.start("run", "real", cwd=project))
        return installation
    services = stack.enter_context(PostgreSQL()), stack.enter_context(Redis())
    deployment = stack.enter_context(Production(folder, *services))
    _finish(deployment.start("project", "add", project))
    worker = deployment.serve("worker")
    deployment.start_runs("real")
    deployment.wait_until_runs_end()
    worker.stop(signal.SIGTERM)
    return deployment


def _finish(command: Background) -> None:
    if command.process.wait():
        sys.exit(command.output)


def things_to_show(installation: Installation, client: Client) -> dict[str, str]:
    """What fills the braces in PAGES and CALLS."""
    newest = "SELECT id FROM runs_run WHERE status = 'failed' ORDER BY created_at DESC LIMIT 5"
    failed = [str(UUID(str(run_id))) for (run_id,) in installation.records(newest)]
    hold = client.call("PlaceHold", pipeline="daily", reason="A drill", expiresInSeconds=3600)["hold"]
    days = {"from": "2024-01-01", "to": "2024-03-31"}
    return {
        "run": failed[0],
        "five_failed": urlencode([("run", run_id) for run_id in failed]),
        "hold": hold["id"],
        "backfill": client.call("StartBackfill", pipeline="daily", **days)["backfill"]["id"],
    }


def measure(title: str, ask: Callable[[], object], web: psutil.Process, times: int) -> bool:
    ask(), ask()
    cpu_before, milliseconds = sum(web.cpu_times()[:2]), []
    for _ in range(times):
        began = time.perf_counter()
        ask()
        milliseconds.append((time.perf_counter() - began) * 1000)
    cpu = (sum(web.cpu_times()[:2]) - cpu_before) * 1000 / times
    p95 = sorted(milliseconds)[math.ceil(0.95 * times) - 1]
    verdict = "" if p95 <= TARGET_MS else "  too slow"
    print(
        f"{title[:68]:<68}{statistics.median(milliseconds):>8.0f}{p95:>8.0f}{cpu:>10.0f}{verdict}", flush=True
    )
    return not verdict


def report(installation: Installation, times: int) -> bool:
    # Embedded, the process that answers is the worker and the scheduler too.
    role = ["web"] if isinstance(installation, Production) else ["up", installation.folder / "large"]
    server = installation.start(*role, "--port", "0")
    address = server.wait_for_output(r"Console +(http://\S+)")[1]
    token = installation.command("token", "create", "--user", "admin").stdout
    browser, client = Browser(address), Client(address, token, "large")
    things = things_to_show(installation, client)
    client.connection.close()  # it opens again when used, and would time out while the pages are timed
    transfer = browser.transfer_of(f"/runs/{things['run']}/")
    asks = {page.removeprefix(HERE): partial(browser.get, page.format_map(things)) for page in PAGES}
    for name, fields in CALLS:
        filled = {
            key: each.format_map(things) if isinstance(each, str) else each for key, each in fields.items()
        }
        asks[f"{name} {fields or ''}"] = partial(client.call, name, **filled)
    print(f"{'Milliseconds':<68}{'median':>8}{'p95':>8}{'web CPU':>10}")
    met = [measure(title, ask, psutil.Process(server.process.pid), times) for title, ask in asks.items()]
    print(f"{sum(met)} of {len(met)} are within {TARGET_MS} ms at p95.")
    print(
        f"The run page transfers {transfer / 1000:.0f} KB; the target is {RUN_PAGE_TARGET_BYTES // 1000} KB."
    )
    return all(met) and transfer <= RUN_PAGE_TARGET_BYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--production", action="store_true", help="1,000,000 runs on PostgreSQL")
    parser.add_argument("--times", type=int, default=40, help="how often each is timed")
    options = parser.parse_args()
    runs = 1_000_000 if options.production else 100_000
    with ExitStack() as stack:
        installation = install(
            stack, Path(stack.enter_context(tempfile.TemporaryDirectory())), options.production
        )
        began = time.perf_counter()
        write_history(installation, pipelines=PIPELINES, runs=runs)
        print(f"Wrote {runs:,} runs of {PIPELINES:,} pipelines in {time.perf_counter() - began:.0f} s.")
        met = report(installation, max(options.times, 1))
    sys.exit(not met)


if __name__ == "__main__":
    main()
