"""The floor: DuckDB writes a file and Headrace's own Iceberg code commits it, with nothing around them."""

import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb

from benchmarks.peers.tool import Tool
from benchmarks.peers.workloads import Workload, summary_sql
from pipelines.plane.formats.contract import StagedFile, Write
from pipelines.plane.formats.iceberg.table import IcebergCatalog
from pipelines.plane.orders import Lake
from pipelines.spec.plans import Column, TablePlan

_COLUMNS = {"id": "integer", "label": "string", "made_at": "integer"}


class Floor(Tool):
    name = "Floor"
    note = "the same Iceberg commits from a bare loop, one at a time, with no process start."

    def prepare(self) -> None:
        catalog_url = f"sqlite:///{self.folder}/catalog.sqlite3"
        lake = Lake(catalog_name="floor", catalog_url=catalog_url, storage_url=f"file://{self.folder}")
        self._catalog, self._engine = IcebergCatalog(lake), duckdb.connect()

    def run(self, workload: Workload) -> float:
        began = time.perf_counter()
        for table, parent in workload.parents.items():
            self._replace(table, workload.sql(table, self._rows_of(parent) if parent else ""))
        return time.perf_counter() - began

    def summaries(self, workloads: Sequence[Workload]) -> list[Sequence[Any]]:
        queries = (summary_sql([table], self._rows_of(table)) for each in workloads for table in each.parents)
        return [row for sql in queries for row in self._engine.execute(sql).fetchall()]

    def _rows_of(self, table: str) -> str:
        urls = self._catalog.load(f"peers.{table}").scan().file_urls
        return f"read_parquet({[self._catalog.storage.address(url) for url in urls]})"

    def _replace(self, table: str, sql: str) -> None:
        storage, version = self._catalog.storage, self._catalog.load(f"peers.{table}")
        if version.layout is None:
            columns = tuple(Column(name=name, type=kind) for name, kind in _COLUMNS.items())
            version = version.reshaped(TablePlan(name=f"peers.{table}", columns=columns), declared=False)
        assert version.layout
        task_id = str(uuid.uuid4())
        url = f"{version.layout.data_url}/{task_id}.parquet"
        path = Path(storage.address(url))
        field_ids = {name: field.number for name, field in version.layout.field_ids.items()}
        storage.make_folder(version.layout.data_url)
        copy = f"COPY ({sql}) TO '{path}' (FIELD_IDS {field_ids})"
        [(rows,)] = self._engine.execute(copy).fetchall()
        storage.make_durable([url])
        files = (StagedFile(url, rows, path.stat().st_size),)
        version.write(Write(task_id, "floor", rows, files, replaces=True), forget=tuple(version.markers))
