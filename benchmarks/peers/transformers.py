"""dbt and SQLMesh: commands, with a project for each workload."""

import yaml

from benchmarks.peers.peer import Peer
from benchmarks.peers.tool import Figures
from benchmarks.peers.workloads import SINGLE, WIDE, WORKLOADS, Workload
from tests.projects import Folder


class Command(Peer):
    def measure(self, repeats: int) -> Figures:
        figures = super().measure(repeats)
        return figures | {"cold": figures[SINGLE.name]}  # it has no other way to run


class Dbt(Command):
    name = "dbt"
    note = "`dbt run`, with its process start. Its parse is cached, and wide100 has four threads."
    # dbt-core 1.12 cannot be installed from a package index alone.
    packages = {"dbt-core": "1.11.16", "dbt-duckdb": "1.12.0", "duckdb": "2.0.1"}

    def prepare(self) -> None:
        settings = {"name": "peers", "profile": "peers", "models": {"+materialized": "table"}}
        for workload in WORKLOADS:
            threads = 4 if workload is WIDE else 1
            output = {"type": "duckdb", "path": str(self.database(workload)), "threads": threads}
            project = Folder(self.folder / workload.name).write("dbt_project.yml", yaml.safe_dump(settings))
            project.write("profiles.yml", yaml.safe_dump({"peers": {"outputs": {"default": output}}}))
            for table in workload.parents:
                project.write(f"models/{table}.sql", workload.sql(table, "{{ ref('{}') }}"))

    def run(self, workload: Workload) -> float:
        return self.call([self.bin / "dbt", "run"], self.folder / workload.name)[0]


class SQLMesh(Command):
    name = "SQLMesh"
    note = "`sqlmesh plan`, restating the first table, with its process start."
    packages = {"sqlmesh": "0.236.4", "duckdb": "1.5.6"}
    reference = "peers.{}"
    warm_up = ()  # its first plan is one

    def prepare(self) -> None:
        self.environment["SQLMESH_HOME"] = str(self.folder / "home")
        for workload in WORKLOADS:
            connection = {"type": "duckdb", "database": str(self.database(workload))}
            settings = {
                "gateways": {"local": {"connection": connection}},
                "model_defaults": {"dialect": "duckdb"},
                "disable_anonymized_analytics": True,
            }
            project = Folder(self.folder / workload.name).write("config.yaml", yaml.safe_dump(settings))
            for table in workload.parents:
                model = f"MODEL (name peers.{table}, kind FULL);\n{workload.sql(table, self.reference)}"
                project.write(f"models/{table}.sql", model)
            self._plan(workload)

    def run(self, workload: Workload) -> float:
        return self._plan(workload, "--restate-model", f"peers.{next(iter(workload.parents))}")

    def _plan(self, workload: Workload, *options: str) -> float:
        command = [self.bin / "sqlmesh", "plan", "--auto-apply", "--no-prompts", *options]
        return self.call(command, self.folder / workload.name)[0]
