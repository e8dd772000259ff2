"""Seeing one pipeline's run through, from another orchestrator's task.

This file is copied into each definition, so it imports nothing but the standard library. It keeps no state:
a task that is tried again sends the same keys, and so finds the runs that it started before.
"""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from zoneinfo import ZoneInfo

PARTITION = "rl_partition_key"  # among a task's values; no parameter can have this name
LONGEST_PAUSE_SECONDS = 10.0
PATIENCE_SECONDS = 300.0  # with a server that does not answer, as during a restart

_BUSY = (429, 502, 503, 504)
_UNSUCCESSFUL = ("RUN_STATUS_FAILED", "RUN_STATUS_CANCELLED", "RUN_STATUS_TIMED_OUT")

Message = dict[str, Any]


class HeadraceError(Exception):
    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


def partition_keys(partitions: Mapping[str, Any] | None, moment: datetime) -> list[str]:
    """Every static partition, or the last time partition that was complete at `moment`."""
    if partitions is None:
        return [""]
    if partitions["kind"] == "static":
        return list(partitions["values"])
    if partitions["granularity"] == "hourly":
        return [f"{moment.astimezone(UTC) - timedelta(hours=1):%Y-%m-%dT%H}"]
    today = moment.astimezone(ZoneInfo(partitions["timezone"])).date()
    if partitions["granularity"] == "monthly":
        return [f"{today.replace(day=1) - timedelta(days=1):%Y-%m}"]
    days = today.weekday() + 7 if partitions["granularity"] == "weekly" else 1
    return [str(today - timedelta(days=days))]


class Headrace:
    def __init__(self, url: str, token: str, project: Mapping[str, Any], log: Callable[[str], None]) -> None:
        self._url, self._token = url.strip().rstrip("/"), token.strip()
        if not self._url.startswith(("http://", "https://")) or "@" in self._url:
            raise HeadraceError(
                "Set HEADRACE_URL to the console's address, such as https://headrace.example.com."
            )
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise HeadraceError("Set HEADRACE_TOKEN to a token from `headrace token create --service NAME`.")
        self._project = project
        self._log = log
        self._live_run = ""

    def run_pipeline(
        self, name: str, *, occasion: str, moment: datetime, values: Mapping[str, str]
    ) -> list[Message]:
        """`occasion` is the same for each try of one task. Raises HeadraceError unless every run succeeds."""
        parameters = dict(values)
        given = parameters.pop(PARTITION, "")
        keys = [given] if given else partition_keys(self._project["pipelines"][name]["partitions"], moment)
        try:
            return [self._run_partition(name, key, parameters, occasion) for key in keys]
        except Exception:
            raise  # a run that is still going is taken up by the next try
        except BaseException:
            self.cancel()
            raise

    def cancel(self) -> None:
        if run_id := self._live_run:
            self._live_run = ""
            self._log(f"The task was stopped, so run {run_id} is being cancelled.")
            request = {"runId": run_id, "reason": "The orchestrator stopped its task."}
            self._call("CancelRun", request, patience=0)

    def _run_partition(self, name: str, key: str, parameters: Mapping[str, str], occasion: str) -> Message:
        request = {
            "environment": self._project["environment"],
            "pipeline": name,
            "partitionKey": key,
            "parameters": parameters,
            "idempotencyKey": hashlib.sha256(
                json.dumps([occasion, self._project["environment"], name, key]).encode()
            ).hexdigest(),
        }
        answer = self._call("StartRun", request)
        while answer.get("replayed") and answer["run"]["status"] in (*_UNSUCCESSFUL, "RUN_STATUS_CANCELLING"):
            ended = self._wait_for(answer["run"])
            if ended["status"] not in _UNSUCCESSFUL or (repair := self._repair(ended)) is None:
                return ended
            answer = repair
        run = self._wait_for(answer["run"])
        if run["status"] in _UNSUCCESSFUL:
            raise HeadraceError(_describe_failure(run))
        return run

    def _repair(self, run: Message) -> Message | None:
        """Not a new start, which would repeat the appends that succeeded. None if nothing is left to do."""
        request = {"runId": run["id"], "version": "CURRENT", "idempotencyKey": f"retry-of-{run['id']}"}
        while True:
            try:
                answer = self._call("RepairRun", request)
            except HeadraceError as error:
                if error.reason not in ("nothing_to_repair", "run_not_finished"):
                    raise
                self._log(str(error))  # someone has repaired it by hand, or is doing so
                if error.reason == "nothing_to_repair":
                    return None
                time.sleep(LONGEST_PAUSE_SECONDS)
            else:
                for line in (f"{_name(answer['run'])} repairs it.", *answer.get("warnings", ())):
                    self._log(line)
                return answer

    def _wait_for(self, run: Message) -> Message:
        self._live_run, said, pause = run["id"], "", 0.2
        while True:
            state = f"{_name(run)}: {_status(run)}. {run.get('waitReason', '')}".strip()
            if state != said:
                self._log(state if said else f"{state} {self._url}/runs/{run['id']}/")
                said = state
            if run["status"] in (*_UNSUCCESSFUL, "RUN_STATUS_SUCCEEDED"):
                self._live_run = ""
                return run
            time.sleep(pause)
            pause = min(pause * 1.3, LONGEST_PAUSE_SECONDS)
            run = self._call("GetRun", {"runId": run["id"]})["run"]

    def _call(self, call: str, message: Message, patience: float | None = None) -> Message:
        request = Request(
            f"{self._url}/runninglake.v1.RunService/{call}",
            json.dumps({"project": self._project["slug"], **message}).encode(),
            {"Content-Type": "application/json"},
        )
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        deadline = time.monotonic() + (PATIENCE_SECONDS if patience is None else patience)
        while True:
            try:
                with urlopen(request, timeout=30) as response:
                    return json.load(response)
            except HTTPError as error:
                reason = error.headers.get("rl-error-reason", "")
                said = json.load(error)["message"] if reason else f"HTTP {error.code}. Check the address."
                if error.code not in _BUSY:
                    raise HeadraceError(f"{self._url} refused {call}: {said}", reason) from None
            except (OSError, HTTPException) as error:
                said = str(error)
            except ValueError:
                raise HeadraceError(
                    f"{self._url} did not answer as Headrace does. Check the address."
                ) from None
            if time.monotonic() >= deadline:
                raise HeadraceError(f"{self._url} did not answer {call}: {said}")
            self._log(f"{self._url} did not answer {call}, which will be sent again: {said}")
            time.sleep(LONGEST_PAUSE_SECONDS)


def _name(run: Message) -> str:
    partition = f" ({run['partitionKey']})" if run.get("partitionKey") else ""
    return f"{run['pipeline']} #{run['number']}{partition}"


def _status(run: Message) -> str:
    return run["status"].removeprefix("RUN_STATUS_").replace("_", " ").lower()


def _describe_failure(run: Message) -> str:
    cause = run.get("cancelClass") or run.get("errorClass")
    lines = [f"{_name(run)}: {_status(run)}{f' ({cause})' if cause else ''}."]
    for task in run.get("tasks", ()):
        lines += [
            f"{task['name']}: {attempt['errorMessage']}"
            for attempt in task.get("attempts", ())[-1:]
            if attempt.get("errorMessage")
        ]
    return "\n".join(lines)
