"""A production installation on one machine: every process has a home of its own, as on separate hosts."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path

import psycopg

from tests.servers import Installation, wait_for


class Production(Installation):
    def __init__(self, folder, postgresql, redis, copy_of=""):
        super().__init__(folder)
        self.postgresql, self.redis = postgresql, redis
        self.database_url = postgresql.new_database(copy_of)
        self.environment |= {
            "HEADRACE_DATABASE_URL": self.database_url,
            "HEADRACE_BROKER_URL": redis.url,
            "HEADRACE_LAKE_URL": str(self.folder / "lake"),
            "HEADRACE_SECRET_KEY": "a key for tests, which is long enough to satisfy Django's checks",
            "HEADRACE_WORKER_SLOTS": "1",
        }

    def spawn(self, role, *arguments, **variables):
        home = self.folder / f"home-{len(self._started)}"
        return self.start(role, *arguments, variables={"HEADRACE_HOME": str(home), **variables})

    def serve(self, role, *arguments, **variables):
        """A worker or a scheduler, once it is ready."""
        process = self.spawn(role, *arguments, **variables)
        process.wait_for_output(" ready")
        return process

    def web(self):
        server = self.spawn("web", "--port", "0")
        server.address = server.wait_for_output(r"Console +(http://\S+)")[1]
        return server

    def python(self, code):
        return self.command("shell", "--no-imports", "-c", code).stdout

    def start_runs(self, *pipelines):
        """Start one run of each, and do not wait for them."""
        self.python(
            "from django.utils.timezone import now; from console.accounts.actors import CLI\n"
            "from pipelines.models import Pipeline; from runs.actions import start_run\n"
            f"for name in {json.dumps(pipelines)}:\n"
            "    start_run(Pipeline.objects.get(name=name), actor=CLI, now=now())"
        )

    def records(self, sql, *values):
        with psycopg.connect(self.database_url) as connection:
            cursor = connection.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else []

    def wait_until_runs_end(self, seconds=90):
        wait_for(lambda: not self.records("SELECT 1 FROM runs_run WHERE finished_at IS NULL"), seconds)
        return [status for (status,) in self.records("SELECT status FROM runs_run ORDER BY created_at")]


def runners_of(worker):
    """The ids of a worker's child processes. Linux only."""
    children = []
    for listing in Path(f"/proc/{worker.process.pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):
            children.extend(map(int, listing.read_text().split()))
    return children


def freeze(process_ids):
    """Stop these processes, and return the function that thaws them."""

    def send(number):
        for process_id in process_ids:
            with suppress(ProcessLookupError):
                os.kill(process_id, number)

    send(signal.SIGSTOP)
    return lambda: send(signal.SIGCONT)
