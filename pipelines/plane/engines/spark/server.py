"""Sessions on a Spark Connect server. The worker then needs no Java."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import grpc
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.connect.client import DefaultChannelBuilder
from pyspark.sql.connect.session import SparkSession as RemoteSession

from pipelines.plane.engines.contract import Usage
from pipelines.plane.engines.spark.contract import SparkSaidNo
from pipelines.plane.failures import TaskFailed
from pipelines.plane.stopping import StopSignal

# A report that cannot be delivered is also how the server learns that a runner was killed.
_REPORTS = {"spark.connect.progress.reportInterval": "250ms"}
# As often as a gRPC server allows. Without it, a server whose machine is lost is waited for for ever.
_CHANNEL = [("grpc.keepalive_time_ms", 310_000)]
_GONE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


class Server:
    def __init__(self, url: str) -> None:
        self._url = url

    @contextmanager
    def session(self, settings: dict[str, str], stop: StopSignal, usage: Usage) -> Iterator[SparkSession]:
        spark = self._connect(settings)
        spark.client.register_progress_handler(_Meter(usage))
        try:
            with stop.interrupting(spark.interruptAll):
                yield cast(SparkSession, spark)
        except PySparkException as error:
            if getattr(error, "_grpc_status_code", None) in _GONE or "INVALID_HANDLE" in str(
                error.getCondition()
            ):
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
        # A job then ends with its connection, and a write whose answer was lost is not sent a second time.
        spark.client.disable_reattachable_execute().set_retry_policies([])
        try:
            spark.conf._set_all(dict(settings | _REPORTS), silent=False)
        except PySparkException as error:
            with suppress(Exception):
                spark.client.close()
            status = getattr(error, "_grpc_status_code", grpc.StatusCode.UNKNOWN)
            raise TaskFailed(
                "engine_unavailable",
                f"The Spark Connect server in HEADRACE_SPARK_URL gave no session ({status.name}). "
                "Check that it is running Spark 4.1, and the address and its token.",
            ) from None
        return spark


class _Meter:
    """A server tells its clients no processor time. The time for which tasks held a core stands in."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self._operation: str | None = None
        self._since = 0.0

    def __call__(self, stages: Any, inflight_tasks: int, operation_id: str | None, done: bool) -> None:
        now = time.monotonic()
        # The first report comes at most one interval after the first task began.
        elapsed = now - self._since if operation_id == self._operation else 0.25
        if stages:
            self._usage.cpu_core_seconds += elapsed * max(1, inflight_tasks)
        self._operation, self._since = operation_id, now


def _report(error: PySparkException) -> str:
    causes = (line for line in (getattr(error, "_stacktrace", "") or "").splitlines() if line[:1].strip())
    return "\n".join((error._message, *causes))
