"""Running a task's statement on Spark."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pipelines.plane.engines.contract import Request, Usage
from pipelines.plane.engines.duckdb.engine import DuckDBEngine
from pipelines.plane.engines.spark import jars, runtime, settings
from pipelines.plane.engines.spark.contract import Host, SparkSaidNo
from pipelines.plane.engines.spark.driver import Driver
from pipelines.plane.engines.spark.errors import explain
from pipelines.plane.engines.spark.launching import Launch
from pipelines.plane.engines.spark.query import SparkQuery
from pipelines.plane.engines.spark.readers import Files, read_files
from pipelines.plane.engines.spark.scratch import Scratch, remove_abandoned
from pipelines.plane.engines.spark.statement import Statement
from pipelines.plane.formats.contract import Scan
from pipelines.plane.orders import Compute
from pipelines.plane.stopping import StopSignal
from pipelines.plane.storage import Storage

_SWEEP_EVERY_SECONDS = 3600
_GENERATOR = re.compile(r"\brange\s*\(", re.IGNORECASE)


class SparkEngine:
    def __init__(self, scratch: Path, compute: Compute) -> None:
        self._scratch = scratch
        self._compute = compute
        self._readers = DuckDBEngine(scratch, compute.memory_limit_mb)
        self._hosts: dict[bool, Host] = {}  # by whether the lake is on S3
        self._swept_at: dict[str, float] = {}

    @contextmanager
    def open(
        self, storage: Storage, request: Request, stop: StopSignal, usage: Usage
    ) -> Iterator[SparkQuery]:
        self._sweep(storage)
        with closing(Scratch(storage)) as scratch:
            files = read_files(self._readers, scratch, request, stop, usage)
            columns = {name: scan.layout.plan.columns for name, scan in files.scans.items()}
            statement = Statement(request, files.sql, columns)
            is_small = _is_small(request, files, statement)
            chosen = settings.SESSION | runtime.settings_for(storage.s3)
            chosen |= settings.FOR_SMALL_INPUT if is_small else {}
            try:
                with (
                    self.host(on_s3=bool(storage.s3)).session(chosen, stop, usage) as spark,
                    closing(runtime.OnS3(spark) if storage.s3 else runtime.InFolder(spark)) as iceberg,
                ):
                    query = SparkQuery(spark, iceberg, scratch, request, statement, stop, is_small=is_small)
                    query.bind(files.scans, files.respelled)
                    yield query
            except SparkSaidNo as error:
                stop.check()
                raise explain(str(error), request, storage.s3) from None

    def expect(self, storage: Storage, name: str, scan: Scan) -> None:
        """A table is opened in the session of the task that reads it."""

    def host(self, *, on_s3: bool) -> Host:
        if on_s3 not in self._hosts:
            self._hosts[on_s3] = self._new_host(on_s3)
        return self._hosts[on_s3]

    def _new_host(self, on_s3: bool) -> Host:
        compute = self._compute
        if compute.spark_url.startswith("sc://"):
            from pipelines.plane.engines.spark.server import Server  # slow to import

            return Server(compute.spark_url)
        found = tuple(jars.find(jar, compute) for jar in jars.needed(on_s3=on_s3))
        return Driver(Launch(compute.spark_url, compute.memory_limit_mb, found), self._scratch)

    def _sweep(self, storage: Storage) -> None:
        now = time.time()
        if now > self._swept_at.get(storage.root_url, 0) + _SWEEP_EVERY_SECONDS:
            self._swept_at[storage.root_url] = now
            with suppress(OSError):  # the task will meet it too, and say so
                remove_abandoned(storage, now=now)


def _is_small(request: Request, files: Files, statement: Statement) -> bool:
    scans = (*request.tables.values(), *files.scans.values(), request.existing)
    size_bytes = sum(scan.size_bytes for scan in scans if scan)
    return size_bytes < settings.SMALL_INPUT_BYTES and not _GENERATOR.search(statement.sql)
