"""Dagster, Prefect and Airflow, each as it runs on one machine with SQLite."""

import time
from typing import Any

from benchmarks.peers.peer import Peer
from benchmarks.peers.server import HOST, Server, timestamp
from benchmarks.peers.workloads import SINGLE, WORKLOADS, Failed, Workload

# The last run's process is given this long to exit, so that it does not slow the next.
REST_SECONDS = 1


class Orchestrator(Peer, Server):
    warm_up = (SINGLE,)  # each run has new processes, so only their bytecode can be warmed

    def run(self, workload: Workload) -> float:
        time.sleep(REST_SECONDS)
        return super().run(workload)


class Dagster(Orchestrator):
    name = "Dagster"
    note = "a request to `dagster dev`, with its queue and the start of one process for the run."
    packages = {"dagster": "1.13.28", "dagster-webserver": "1.13.28", "duckdb": "2.0.1"}

    def prepare(self) -> None:
        self.environment["DAGSTER_HOME"] = str(self.folder)
        (self.folder / "dagster.yaml").write_text("telemetry:\n  enabled: false\nnux:\n  enabled: false\n")
        self.copy_program("dagster_jobs.py")

    def launch(self) -> None:
        self.spawn(self.bin / "dagster", "dev", "-f", "dagster_jobs.py", "--host", HOST, "--port", self.port)

    def wait_until_ready(self) -> None:
        query = "{ answer: repositoriesOrError { ... on RepositoryConnection { nodes { name } } } }"
        self.poll(lambda: self._graphql(query).get("nodes"))

    def request(self, workload: Workload) -> str:
        launched = self._graphql(
            """mutation ($job: JobOrPipelineSelector!) {
                answer: launchRun(executionParams: {selector: $job}) {
                    __typename ... on LaunchRunSuccess { run { id } }
                }
            }""",
            job={
                "repositoryLocationName": "dagster_jobs.py",
                "repositoryName": "__repository__",
                "jobName": workload.name,
            },
        )
        if "run" not in launched:
            raise Failed(f"{workload.name} was not launched: {launched}")
        return launched["run"]["id"]

    def ended_at(self, run: str) -> float | None:
        query = "query ($id: ID!) { answer: runOrError(runId: $id) { ... on Run { status endTime } } }"
        state = self._graphql(query, id=run)
        if state["status"] in ("FAILURE", "CANCELED"):
            raise Failed(f"Run {run} ended as {state['status']}.")
        return state["endTime"] if state["status"] == "SUCCESS" else None

    def _graphql(self, query: str, **variables: object) -> Any:
        return self.ask("/graphql", {"query": query, "variables": variables})["data"]["answer"]


class Prefect(Orchestrator):
    name = "Prefect"
    note = "a request to its server, with the wait for `serve()` to poll and the start of one process."
    packages = {"prefect": "3.9.8", "duckdb": "2.0.1"}

    def prepare(self) -> None:
        self.environment["PREFECT_HOME"] = str(self.folder / "home")
        self.environment["PREFECT_API_URL"] = f"{self.address}/api"
        self.copy_program("prefect_flows.py")

    def launch(self) -> None:
        self.spawn(self.bin / "prefect", "server", "start", "--host", HOST, "--port", self.port)

    def wait_until_ready(self) -> None:
        began = time.time()
        self.spawn(self.bin / "python", "prefect_flows.py")

        def served() -> dict[str, str] | None:
            # Those of the last start are listed too, until this one has written them again.
            listed = self.ask("/api/deployments/filter", {})
            new = [each for each in listed if timestamp(each["updated"]) > began and not each["paused"]]
            return {each["name"]: each["id"] for each in new} if len(new) == len(WORKLOADS) else None

        self._deployments = self.poll(served)

    def request(self, workload: Workload) -> str:
        path = f"/api/deployments/{self._deployments[workload.name]}/create_flow_run"
        # It answers 503 when its database is busy, and its own client then asks again.
        body = {"idempotency_key": str(time.time_ns())}
        return self.poll(lambda: self.ask(path, body), every=0.001)["id"]

    def ended_at(self, run: str) -> float | None:
        state = self.ask(f"/api/flow_runs/{run}")
        if state["state_type"] in ("FAILED", "CRASHED", "CANCELLED"):
            raise Failed(f"Run {run} ended as {state['state_type']}: {state['state']['message']}")
        return timestamp(state["end_time"]) if state["state_type"] == "COMPLETED" else None


class Airflow(Orchestrator):
    name = "Airflow"
    note = "a request to its API, with a process for each task, one at a time. The two large ones run once."
    packages = {"apache-airflow": "3.3.2", "duckdb": "2.0.1"}
    repeated = (SINGLE,)

    def prepare(self) -> None:
        self.environment |= {
            "AIRFLOW_HOME": str(self.folder),
            "AIRFLOW__API__BASE_URL": self.address,
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.address}/execution/",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "tables.loopback",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
        }
        self.copy_program("airflow_dags.py", to="dags")
        self.call([self.bin / "airflow", "db", "migrate"])

    def launch(self) -> None:
        # `airflow standalone` starts these too, but with log servers that are open to the network.
        self.spawn(self.bin / "airflow", "api-server", "--host", HOST, "--port", self.port)
        self.spawn(self.bin / "airflow", "dag-processor")
        for part in ("scheduler", "triggerer"):
            self.spawn(self.bin / "airflow", part, "--skip-serve-logs")

    def wait_until_ready(self) -> None:
        self.headers["Authorization"] = f"Bearer {self.ask('/auth/token')['access_token']}"
        self.poll(lambda: self.ask("/api/v2/dags")["total_entries"] == len(WORKLOADS))

    def request(self, workload: Workload) -> str:
        runs, run_id = f"/api/v2/dags/{workload.name}/dagRuns", str(time.time_ns())
        self.ask(runs, {"dag_run_id": run_id, "logical_date": None})
        return f"{runs}/{run_id}"

    def ended_at(self, run: str) -> float | None:
        state = self.ask(run)
        if state["state"] == "failed":
            raise Failed(f"{run} failed.")
        return timestamp(state["end_date"]) if state["state"] == "success" else None
