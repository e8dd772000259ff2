"""Spark for the tests: a local session's settings, and servers of a test's own on free loopback ports."""

import os
import signal
import socket
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from pipelines.plane.engines.spark import jars
from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import Compute
from tests.services import Missing, Service, find

# In the user's cache, so that a jar is fetched once and not for each test's home.
JAR_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headrace", "jars")
_QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"


def compute(*, on_s3=False, **fields):
    """For a local session, unless `fields` has a spark_url. Skips if Java, pyspark or a jar cannot be had."""
    if lacking := _lacking(on_s3):
        pytest.skip(lacking)
    return Compute(has_spark=True, jar_cache=str(JAR_CACHE), **fields)


def endless(shop):
    return shop.order("SELECT max(hash(id)) AS n FROM range(1000000000000000)", asset={"dialect": "spark"})


def is_computing(jvm):
    """Whether a thread that runs tasks is at work, or waiting for a core."""
    if sys.platform != "linux":
        pytest.skip("only Linux's /proc names a JVM's threads")
    states = []
    for thread in Path(f"/proc/{jvm.pid}/task").glob("*/stat"):
        with suppress(OSError):
            states.append(thread.read_text())
    return any("(Executor task l) R" in state for state in states)


def _java():
    home = os.environ.get("JAVA_HOME")
    return str(Path(home, "bin", "java")) if home else find("java", "Java")


@cache
def _lacking(on_s3):
    if not find_spec("pyspark"):
        return "pyspark is not installed: it comes with the extra `spark`"
    try:
        _java()
        for jar in jars.needed(on_s3=on_s3):
            jars.find(jar, Compute(jar_cache=str(JAR_CACHE)))
    except (Missing, TaskFailed) as error:
        return str(error)
    return ""


class _Server(Service):
    """A Spark class in a JVM of its own, started as Spark's scripts would but with less to wait for."""

    def __init__(self):
        compute()
        _lacking(on_s3=True)  # fetches that jar too, if it can be had
        self.home = Path(find_spec("pyspark").origin).parent
        environment = {
            "SPARK_HOME": str(self.home),
            "SPARK_SCALA_VERSION": "2.13",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "LC_ALL": "C.UTF-8",
            "JAVA_TOOL_OPTIONS": _QUICK_START,
        }
        self.options = {"env": os.environ | environment, "start_new_session": True}

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def stop(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # with its executors
        self.process.wait()

    def is_computing(self):
        return self.process.poll() is None and is_computing(psutil.Process(self.process.pid))


class ConnectServer(_Server):
    @property
    def url(self):
        return f"sc://127.0.0.1:{self.port}"

    def command(self):
        # Its own defaults are as unlike the engine's as they can be.
        settings = {
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": self.port,
            "spark.local.dir": self.folder,
            "spark.ui.enabled": "false",
            "spark.sql.catalogImplementation": "in-memory",
            "spark.sql.session.timeZone": "Asia/Tokyo",
            "spark.sql.ansi.enabled": "false",
        }
        class_path = os.pathsep.join(map(str, JAR_CACHE.glob("*.jar")))
        return [
            self.home / "bin" / "spark-submit",
            *("--master", "local[2]", "--driver-class-path", class_path),
            *(f"--conf={name}={value}" for name, value in settings.items()),
            *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"),
        ]


class Master(_Server):
    """A standalone master."""

    @property
    def url(self):
        return f"spark://127.0.0.1:{self.port}"

    def command(self):
        return self.daemon("master.Master", "--port", str(self.port))

    def daemon(self, name, *arguments):
        return [
            *(_java(), "-cp", f"{self.home}/jars/*", "-Dspark.master.rest.enabled=false"),
            *(f"org.apache.spark.deploy.{name}", "--host", "127.0.0.1", "--webui-port", "0", *arguments),
        ]


class Worker(Master):
    """It starts an executor process for each driver."""

    def __init__(self, master):
        super().__init__()
        self.master = master

    def command(self):
        offer = ("--cores", "2", "--memory", "2g", "--work-dir", str(self.folder))
        return self.daemon("worker.Worker", "--port", str(self.port), *offer, self.master.url)

    def executors(self):
        return psutil.Process(self.process.pid).children()
