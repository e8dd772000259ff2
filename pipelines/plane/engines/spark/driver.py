"""A Spark driver of the runner's own, kept warm: a local session, or one on a standalone cluster."""

import resource
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from pyspark.sql import SparkSession

from pipelines.plane.engines.contract import Usage
from pipelines.plane.engines.spark import launching
from pipelines.plane.engines.spark.contract import SparkSaidNo
from pipelines.plane.engines.spark.errors import SPARK_ERRORS, out_of_memory
from pipelines.plane.engines.spark.launching import Jvm, Launch
from pipelines.plane.failures import TaskFailed
from pipelines.plane.stopping import StopSignal

STOP_SECONDS = 0.7  # less than the worker gives a runner that it has asked to stop
WIND_DOWN_SECONDS = 10  # for the tasks beside one that failed
_OUT_OF_MEMORY_EXITS = (3, 52)  # the JVM's, and Spark's


class Driver:
    # PySpark allows a process one JVM.
    _jvm: ClassVar[Jvm | None] = None
    _folder: ClassVar[Path | None] = None

    def __init__(self, launch: Launch, scratch: Path) -> None:
        self._launch = launch
        self._scratch = scratch

    @contextmanager
    def session(self, settings: dict[str, str], stop: StopSignal, usage: Usage) -> Iterator[SparkSession]:
        jvm, cpu_before = self._warm()
        reaped_before = _reaped_cpu_seconds()
        group = uuid.uuid4().hex
        try:
            context = _context(jvm)
            context.setJobGroup(group, "headrace", True)
            spark = jvm.spark.newSession()
            for name, value in settings.items():
                spark.conf.set(name, value)
            with stop.interrupting(context.cancelAllJobs):
                yield spark
        except SPARK_ERRORS as error:
            raise _what_happened(jvm, error) from None
        finally:
            try:
                _wind_down(jvm, stop)
                _measure_stages(jvm, group, usage)
                cpu_after = _cpu_seconds(jvm)
            except (*SPARK_ERRORS, TimeoutError):
                self.close()
                cpu_after = _reaped_cpu_seconds() - reaped_before
            usage.cpu_core_seconds += max(0, cpu_after - cpu_before)

    @classmethod
    def close(cls) -> None:
        if cls._jvm:
            launching.end(cls._jvm.process)
        if cls._folder:
            shutil.rmtree(cls._folder, ignore_errors=True)
        cls._jvm = cls._folder = None

    def _warm(self) -> tuple[Jvm, float]:
        """With the processor time that earlier tasks have had of it."""
        if self._launch.master_url:
            launching.refuse_absent_master(self._launch.master_url)
        if (jvm := Driver._jvm) and jvm.launch.serves(self._launch) and jvm.process.poll() is None:
            with suppress(*SPARK_ERRORS):
                if not _context(jvm).isStopped():
                    return jvm, _cpu_seconds(jvm)
        self.close()
        Driver._folder = Path(tempfile.mkdtemp(prefix="spark-", dir=self._scratch))
        Driver._jvm = launching.start(self._launch, Driver._folder)
        return Driver._jvm, 0


def _context(jvm: Jvm) -> Any:
    return jvm.spark.sparkContext._jsc.sc()


def _what_happened(jvm: Jvm, error: Exception) -> Exception:
    with suppress(*SPARK_ERRORS):
        causes = []
        cause = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
        while cause is not None:
            causes.append(cause.toString())
            cause = cause.getCause()
        if not _context(jvm).isStopped():
            return error if isinstance(error, OSError) else SparkSaidNo("\n".join(causes) or str(error))
    with suppress(subprocess.TimeoutExpired):
        if jvm.process.wait(STOP_SECONDS) in _OUT_OF_MEMORY_EXITS:
            return out_of_memory()
    return TaskFailed("runner_lost", "Spark's driver died, or was stopped by its cluster.")


def _wind_down(jvm: Jvm, stop: StopSignal) -> None:
    """Leave nothing running and nothing kept. A task in a tight loop heeds no cancel: that is a timeout."""
    context = _context(jvm)
    began = time.monotonic()
    while any(_each(context.taskScheduler().runningTasksByExecutors().valuesIterator())):
        if time.monotonic() - began > (STOP_SECONDS if stop.is_requested else WIND_DOWN_SECONDS):
            raise TimeoutError
        context.cancelAllJobs()
        time.sleep(0.02)
    for kept in _each(context.getPersistentRDDs().valuesIterator()):
        kept.unpersist(False)


def _each(scala_iterator: Any) -> Iterator[Any]:
    while scala_iterator.hasNext():
        yield scala_iterator.next()


def _measure_stages(jvm: Jvm, group: str, usage: Usage) -> None:
    context = _context(jvm)
    with suppress(
        *SPARK_ERRORS
    ):  # Spark keeps the figures of its last thousand stages, and may drop any event
        context.listenerBus().waitUntilEmpty(200)
    tracker, store = jvm.spark.sparkContext.statusTracker(), context.statusStore()
    jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(group)))
    for number in {number for job in jobs for number in job.stageIds}:
        with suppress(*SPARK_ERRORS):
            stage = store.lastStageAttempt(number)
            tasks = max(1, stage.numTasks())
            at_once = min(tasks, context.defaultParallelism())
            usage.peak_memory_bytes = max(
                usage.peak_memory_bytes, stage.peakExecutionMemory() * at_once // tasks
            )
            usage.spill_bytes += stage.diskBytesSpilled()
            if jvm.launch.master_url:
                usage.cpu_core_seconds += (stage.executorCpuTime() + stage.executorDeserializeCpuTime()) / 1e9


def _cpu_seconds(jvm: Jvm) -> float:
    java: Any = jvm.spark._jvm
    system = java.javax.management.ObjectName("java.lang:type=OperatingSystem")
    return float(java.com.codahale.metrics.jvm.JmxAttributeGauge(system, "ProcessCpuTime").getValue()) / 1e9


def _reaped_cpu_seconds() -> float:
    """A JVM that has died cannot be asked, but all that it used is counted here."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
