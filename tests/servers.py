"""Real `headrace` processes, each test's on a home of its own."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

PASSWORD = "a password for tests"
HEADRACE = str(Path(sys.executable).with_name("headrace"))


def wait_for(condition, seconds=90):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.03)
    return value


class Background:
    def __init__(self, command, output, **options):
        self._output = output
        with output.open("w") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT, **options)

    @property
    def output(self):
        return self._output.read_text()

    def wait_for_output(self, pattern):
        def printed():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, self.output
            return match

        return wait_for(printed)

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.process.wait(timeout=60)


class Installation:
    def __init__(self, folder, program=HEADRACE):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.home = self.folder / "home"
        self.program = program
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HEADRACE_")}
        self.environment = {**inherited, "HEADRACE_HOME": str(self.home), "HEADRACE_ADMIN_PASSWORD": PASSWORD}
        self._started = []

    def command(self, *arguments, cwd=None, expect=0):
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            cwd=cwd or self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def start(self, *arguments, cwd=None, variables=None):
        output = self.folder / f"output-{len(self._started)}.txt"
        command = [self.program, *map(str, arguments)]
        environment = self.environment | (variables or {})
        self._started.append(Background(command, output, cwd=cwd or self.folder, env=environment))
        return self._started[-1]

    def up(self, *folder):
        """A serving `headrace up`, with its `address`, which ends in a slash."""
        server = self.start("up", *folder, "--port", "0")
        server.address = server.wait_for_output(r"Console +(http://\S+)")[1]
        return server

    def query(self, sql, cwd):
        return json.loads(self.command("query", sql, "--format", "json", cwd=cwd).stdout)

    def records(self, sql, *values):
        """Rows of Headrace's own database."""
        with closing(sqlite3.connect(self.home / "headrace.sqlite3", timeout=30)) as database:
            return database.execute(sql, values).fetchall()

    def wait_for_the_samples_runs(self):
        first_runs = "SELECT status FROM runs_run WHERE principal = 'system:sample'"
        wait_for(lambda: self.records(first_runs) == [("succeeded",)] * 6)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        for started in self._started:
            if started.process.poll() is None:
                started.stop(signal.SIGKILL)
