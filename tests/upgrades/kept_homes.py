"""Homes as earlier versions left them. `python -m tests.upgrades.kept_homes NAME` keeps one of this version.

A lake names its files by absolute path, so each home lives in a folder whose name is as long as every
other's, and that name is replaced in place. SQLite files are kept as SQL, which is smaller.
"""

import json
import os
import sqlite3
import sys
import tarfile
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.projects import FAILING_SQL, Folder, asset, deliver
from tests.servers import Installation, wait_for

HOMES = Path(__file__).with_name("homes")
_PLACEHOLDER = b"/tmp/headrace-kept-________"
_LEFT_OUT = ("-wal", "-shm", ".lock", ".pid", ".log")

ORDERS = "SELECT range AS id, getvariable('round') AS round, range / 4 AS total FROM range(3)"
FIRST_FILE = "id,email\n1,ann@example.com\n2,bo@example.com\n"
COUNTS = "SELECT TUMBLE(ts, INTERVAL 1 MINUTE), count(*) AS n FROM clicks GROUP BY 1"


@contextmanager
def empty_folder():
    with TemporaryDirectory(prefix="headrace-kept-", dir="/tmp") as folder:
        assert len(folder) == len(_PLACEHOLDER)
        yield Path(folder)


def pack(folder, archive):
    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted(folder.rglob("*")):
            member = tarfile.TarInfo(path.relative_to(folder).as_posix())
            if path.is_dir():
                member.type, member.mode = tarfile.DIRTYPE, 0o700
                tar.addfile(member)
            elif not path.name.endswith(_LEFT_OUT) and not path.name.startswith("output-"):
                content = _dumped(path) if path.suffix == ".sqlite3" else path.read_bytes()
                content = content.replace(os.fsencode(folder), _PLACEHOLDER)
                member.size = len(content)
                tar.addfile(member, BytesIO(content))


def _dumped(path):
    with closing(sqlite3.connect(path)) as database:
        [(mode,)] = database.execute("PRAGMA journal_mode")
        return "\n".join([f"PRAGMA journal_mode = {mode};", *database.iterdump()]).encode()


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        for member in tar:
            path = folder / member.name
            if member.isdir():
                path.mkdir()
                continue
            content = tar.extractfile(member).read().replace(_PLACEHOLDER, os.fsencode(folder))
            if path.suffix == ".sqlite3":
                with closing(sqlite3.connect(path)) as database:
                    database.executescript(content.decode())
            else:
                path.write_bytes(content)


def stream_clicks(installation, project, *times):
    """Add these to the stream's file, and run it until it has read them."""
    file = installation.folder / "clicks.ndjson"
    with file.open("a") as clicks:
        clicks.writelines(json.dumps({"ts": f"2026-03-08T{time}Z"}) + "\n" for time in times)
    total = len(file.read_text().splitlines())

    def stream(*arguments):
        return installation.command("stream", *arguments, cwd=project).stdout

    if not json.loads(stream("list", "--json")):
        stream("create", "clicks", COUNTS, "--from", f"file://{file}", "--to", "table://gold.clicks")
    stream("start", "clicks")
    try:
        wait_for(lambda: json.loads(stream("list", "--json"))[0]["rows_in"] == total)
    finally:
        stream("stop", "clicks")


def fill_core(installation, project):
    """Runs of each ending, a schedule, a person, a token and a hold."""
    parameters = [{"name": "round", "type": "integer", "default": "1"}]
    appended = asset("gold.orders", ORDERS, "append")
    merged = asset("gold.latest", ORDERS, "merge", uniqueKey=["id"])
    project.pipeline("orders", appended, merged, parameters=parameters, schedule={"cron": "0 0 29 2 *"})
    project.pipeline("broken", asset("gold.broken", FAILING_SQL))
    for number in (1, 2):
        installation.command("run", "orders", "-p", f"round={number}", cwd=project.path)
    installation.command("run", "broken", cwd=project.path, expect=1)
    installation.command("hold", "place", "--pipeline", "broken", "--reason", "No oil", cwd=project.path)
    project.path.with_name("token").write_text(
        installation.command("token", "create", "--user", "admin").stdout
    )


def fill_rest(installation, project):
    """A DuckLake table, a loaded file, and a stream with one window closed and one open."""
    project.pipeline("ducks", asset("gold.ducks", "FROM range(2)", "append"), routing={"format": "ducklake"})
    project.declare("volumes/bronze/pos/landing.yaml", "Volume", "landing", {"path": "landing"})
    load = {"name": "bronze.people", "materialization": "append", "load": {"volume": "bronze.pos.landing"}}
    project.pipeline("people", load)
    deliver(project.path, "first.csv", FIRST_FILE)
    for pipeline in ("ducks", "people"):
        installation.command("run", pipeline, cwd=project.path)
    stream_clicks(installation, project.path, "10:00:05", "10:01:05", "10:01:06")


def keep(name, fills=(fill_core, fill_rest), **options):
    with empty_folder() as folder, Installation(folder, **options) as installation:
        for fill in fills:
            fill(installation, Folder(folder / "shop"))
        pack(folder, HOMES / f"{name}.tar.xz")


if __name__ == "__main__":
    keep(sys.argv[1])
