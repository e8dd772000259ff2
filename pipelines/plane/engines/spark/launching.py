"""Starting a JVM with a Spark driver in it. It joins the runner's process group, and so dies with it."""

import os
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from pipelines.plane.engines.spark.errors import SPARK_ERRORS
from pipelines.plane.failures import TaskFailed

LEAST_MEMORY_MB = 640  # Spark keeps 300 for itself, and refuses to start with less than half as much again
_LOOPBACK = ("127.0.0.1", "localhost")
_CONNECT_SECONDS = 5
_JAVA_OPTIONS = (
    "-XX:+UseParallelGC",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",  # of Spark's own classes, twenty thousand at every start
    # Planning runs much code a little. The costly compiler is kept for the loops that rows go through.
    "-XX:Tier4InvocationThreshold=500000",
    "-XX:Tier4MinInvocationThreshold=60000",
    "-XX:Tier4CompileThreshold=1500000",
    "-XX:Tier4BackEdgeThreshold=400000",
    "-Xss16m",  # a plan is walked by recursion
    "-Duser.language=en",
    "-Duser.country=US",
    "-Duser.timezone=UTC",
    "-Djava.io.tmpdir=.",
    "-Dlog4j2.configurationFile=log4j2.properties",
)
# Spark's log quotes rows and parameters.
_NO_LOG = """rootLogger.level = off
rootLogger.appenderRef.none.ref = none
appender.none.type = Null
appender.none.name = none
"""
_ON_A_CLUSTER = {
    # A runner that is warm and idle must not keep the cluster's cores from the others.
    "spark.dynamicAllocation.enabled": "true",
    "spark.dynamicAllocation.shuffleTracking.enabled": "true",
    "spark.dynamicAllocation.initialExecutors": "1",
    "spark.cleaner.periodicGC.interval": "1min",
}


@dataclass(frozen=True)
class Launch:
    master_url: str  # empty for a local session
    memory_mb: int
    jars: tuple[Path, ...]

    def serves(self, other: "Launch") -> bool:
        is_alike = (self.master_url, self.memory_mb) == (other.master_url, other.memory_mb)
        return is_alike and set(self.jars) >= set(other.jars)


@dataclass(frozen=True)
class Jvm:
    launch: Launch
    process: subprocess.Popen[bytes]
    spark: SparkSession


def start(launch: Launch, folder: Path) -> Jvm:
    (folder / "log4j2.properties").write_text(_NO_LOG)
    # A class path has no way to spell a colon, nor Spark's list of jars a comma.
    for jar in launch.jars:
        (folder / jar.name).symlink_to(jar.resolve())
    conf = SparkConf(loadDefaults=False).setAll(list(_settings(launch, folder).items()))
    os.environ["LC_ALL"] = "C.UTF-8"  # or Java cannot name a file that is not ASCII
    log = folder / "output.txt"
    on_interrupt = signal.getsignal(signal.SIGINT)
    gateway = None
    try:
        with log.open("wb") as output:
            gateway = launch_gateway(conf, {"cwd": folder, "stdout": output, "stderr": output})
        spark = SparkSession(SparkContext(conf=conf, gateway=gateway))
    except SPARK_ERRORS as error:
        if gateway:
            end(gateway.proc)
        said = [line for line in log.read_text(errors="replace").splitlines() if line[:1].strip()]
        reason = " ".join(str(error).splitlines()[:2] if gateway else said[-4:])[:500]
        raise TaskFailed(
            "engine_unavailable",
            f"Spark did not start. It needs Java 17 or 21, on PATH or in JAVA_HOME. {reason}",
        ) from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, on_interrupt)  # PySpark takes it for itself
    return Jvm(launch, gateway.proc, spark)


def end(process: subprocess.Popen[bytes]) -> None:
    """Kill the JVM, and make PySpark forget it: it expects one for the life of the process."""
    process.kill()
    process.wait()
    if process.stdin:
        process.stdin.close()
    if context := SparkContext._active_spark_context:
        with suppress(Exception):
            context._accumulatorServer.shutdown()
        context._jsc = None
    if SparkContext._gateway:
        SparkContext._gateway.close()
    SparkContext._gateway = SparkContext._jvm = SparkContext._active_spark_context = None
    SparkSession._instantiatedSession = SparkSession._activeSession = None


def refuse_absent_master(url: str) -> None:
    """A driver would wait a minute for it at its start, and after that for ever."""
    for address in url.removeprefix("spark://").split(","):
        with suppress(OSError, ValueError):
            master = urlsplit(f"//{address}")
            socket.create_connection((master.hostname, master.port or 7077), _CONNECT_SECONDS).close()
            return
    raise TaskFailed(
        "engine_unavailable",
        "No Spark master answers at HEADRACE_SPARK_URL. Start it, or correct the address.",
    )


def _settings(launch: Launch, folder: Path) -> dict[str, str]:
    machine_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    settings = {
        "spark.app.name": "headrace",
        "spark.master": launch.master_url or "local[*]",
        "spark.driver.memory": f"{max(launch.memory_mb or machine_mb // 4, LEAST_MEMORY_MB)}m",
        "spark.driver.extraClassPath": os.pathsep.join(jar.name for jar in launch.jars),
        "spark.driver.extraJavaOptions": " ".join(_JAVA_OPTIONS),
        "spark.local.dir": str(folder),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.ui.retainedExecutions": "1",
        "spark.sql.maxPlanStringLength": "64",
        "spark.buffer.pageSize": "4m",  # each sort and each join clears one, and by default it is 64 MB
        "spark.sql.catalogImplementation": "in-memory",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        # With a class loader for each session, no task could use the code that an earlier one compiled.
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.codegen.cache.maxEntries": "1000",
    }
    if launch.master_url:
        settings |= _ON_A_CLUSTER | {
            "spark.jars": ",".join((folder / jar.name).as_uri() for jar in launch.jars)
        }
    else:
        # Spark's 200 suit a cluster. Here each would be a file that every task opens.
        settings |= {"spark.shuffle.sort.bypassMergeThreshold": "16", "spark.locality.wait": "0"}
    if not launch.master_url or urlsplit(launch.master_url.partition(",")[0]).hostname in _LOOPBACK:
        settings |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    return settings
