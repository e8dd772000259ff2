"""Sessions on a Spark Connect server. The worker then needs no Java."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import grpc
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.connect.client import DefaultChannelBuilder
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.connect.session import SparkSession as RemoteSession
from pyspark.sql.connect.shell.progress import ProgressHandler

from pipelines.plane.engines.contract import Usage
from pipelines.plane.engines.spark.contract import SparkSaidNo
from pipelines.plane.engines.spark.watchdog import Watchdog
from pipelines.plane.failures import TaskFailed
from pipelines.plane.stopping import StopSignal

_REPORT_SECONDS = 0.25
_REPORTS = {"spark.connect.progress.reportInterval": f"{_REPORT_SECONDS * 1000:.0f}ms"}
_RETRIES = 3  # about a second's worth. PySpark's own go on for ten minutes
# As often as a gRPC server allows. Without it, a server whose machine is lost is waited for for ever.
_CHANNEL = [("grpc.keepalive_time_ms", 310_000)]
_GONE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


class Server:
    def __init__(self, url: str) -> None:
        self._url = url
        self._watchdog = Watchdog(url)

    @contextmanager
    def session(self, settings: dict[str, str], stop: StopSignal, usage: Usage) -> Iterator[SparkSession]:
        spark = self._connect(settings)
        spark.client.register_progress_handler(_Meter(usage))
        with self._watchdog.watching(spark.session_id):
            try:
                with stop.interrupting(spark.interruptAll):
                    yield cast(SparkSession, spark)
            except (PySparkException, grpc.RpcError) as error:
                if _status(error) in _GONE or "INVALID_HANDLE" in _report(error).partition("]")[0]:
                    raise TaskFailed(
                        "runner_lost", "The Spark Connect server was lost during the task."
                    ) from None
                raise SparkSaidNo(_report(error)) from None
            finally:
                spark.stop()

    def _connect(self, settings: dict[str, str]) -> RemoteSession:
        """No message here quotes the address, which may hold a token."""
        try:
            spark = RemoteSession(DefaultChannelBuilder(self._url, _CHANNEL))
        except (PySparkException, ValueError):
            message = "HEADRACE_SPARK_URL is not a Spark Connect address, such as sc://host:15002/;token=…"
            raise TaskFailed("engine_unavailable", message) from None
        spark.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])
        try:
            with warnings.catch_warnings(action="ignore"):  # that a setting is deprecated
                spark.conf._set_all(dict(settings | _REPORTS), silent=False)
        except (PySparkException, grpc.RpcError) as error:
            with suppress(Exception):
                spark.client.close()
            raise TaskFailed(
                "engine_unavailable",
                f"The Spark Connect server in HEADRACE_SPARK_URL gave no session ({_status(error).name}). "
                "Check that it is running Spark 4.1, and the address and its token.",
            ) from None
        RemoteSession._set_default_and_active_session(spark)
        return spark


class _Meter(ProgressHandler):
    """A server tells its clients no processor time. The time for which tasks held a core stands in."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self._operation: str | None = None
        self._since = 0.0

    def __call__(self, stages: Any, inflight_tasks: int, operation_id: str | None, done: bool) -> None:
        now = time.monotonic()
        # The first report comes at most one interval after the first task began.
        elapsed = now - self._since if operation_id == self._operation else _REPORT_SECONDS
        if stages:
            self._usage.cpu_core_seconds += elapsed * max(1, inflight_tasks)
        self._operation, self._since = operation_id, now


def _status(error: Exception) -> grpc.StatusCode:
    if isinstance(error, grpc.RpcError):
        return error.code()
    return getattr(error, "_grpc_status_code", None) or grpc.StatusCode.UNKNOWN


def _report(error: Exception) -> str:
    causes = (line for line in (getattr(error, "_stacktrace", "") or "").splitlines() if line[:1].strip())
    return "\n".join((getattr(error, "_message", _status(error).name), *causes))
