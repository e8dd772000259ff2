"""A Python step, from its order to its one commit. The script runs once, however often it is staged."""

import signal
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipelines.plane import sources
from pipelines.plane.computing import Bench
from pipelines.plane.engines.duckdb.spelling import parquet_reader
from pipelines.plane.failures import TaskFailed
from pipelines.plane.formats.contract import TableVersion
from pipelines.plane.intake import no_rows
from pipelines.plane.orders import Receipt
from pipelines.plane.retrying import until_decided
from pipelines.plane.steps.logs import LONGEST_LINE, StepLog
from pipelines.plane.steps.process import Ending, run_process
from pipelines.plane.steps.serving import Server
from pipelines.plane.writing import Supervisor, Writer


def run_step(bench: Bench, supervisor: Supervisor) -> Receipt:
    order, name = bench.order, bench.order.asset.name
    table = until_decided(lambda: bench.catalog.load(name))
    if order.task_id in table.markers:
        return Writer(replace(bench, own_sql=no_rows(order.asset, table)), supervisor).run()
    # A script may do what cannot be undone, so it does not start for a table that could not take its rows.
    sources.refuse_absent(order.asset, table, sources.guard_asset(order.asset))
    log = StepLog(order, supervisor.log)
    with tempfile.TemporaryDirectory(prefix="step-", dir=bench.scratch, ignore_cleanup_errors=True) as folder:
        output = Path(folder, "output.parquet")
        rows = _run_script(bench, table, output, log, supervisor)
        if rows or (output.exists() and not table.layout):
            sql = f"FROM {parquet_reader(output)}"
        elif table.layout:
            sql = no_rows(order.asset, table)
        else:
            supervisor.log("info", f"The script gave no rows, so {name} is not created yet.")
            return Receipt(rows=0, commit_id="")
        try:
            return Writer(replace(bench, own_sql=sql), supervisor).run()
        except TaskFailed as failure:
            message = log.hide(failure.message.replace(" in the SQL", " in the script"), is_free_text=False)
            raise failure.reworded(message) from None


def _run_script(bench: Bench, table: TableVersion, output: Path, log: StepLog, supervisor: Supervisor) -> int:
    server, ending = Server(bench, table, output, supervisor.stop), Ending()
    home = output.with_name("home")
    home.mkdir()
    try:
        run_process(home, server.answer, log, supervisor.stop, ending)
    finally:
        bench.usage.cpu_core_seconds += ending.cpu_seconds
    supervisor.stop.check()
    if ending.last_word is None:
        raise TaskFailed("python_crashed", f"{_describe_exit(ending.exit_code)} Nothing was written.")
    if "rows" not in ending.last_word:
        raise _failure(ending.last_word, log)
    return ending.last_word["rows"]


def _failure(said: dict[str, Any], log: StepLog) -> TaskFailed:
    def shown(text: str) -> str:
        return log.hide(text)[:LONGEST_LINE]

    # Only the reasons are searched for values: a parameter of 3 must not hide line 3.
    tracebacks = [
        "\n".join(["Traceback (most recent call last):", *frames, shown(reason)])
        for frames, reason in said["chain"]
    ]
    if tracebacks:
        log.note("error", "\n\nThat led to:\n\n".join(tracebacks))
    return TaskFailed(said["error_class"], shown(said["message"]), said["line"])


def _describe_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "The script was killed, perhaps because the machine ran out of memory."
    if code < 0:
        return f"The script's process was ended by a signal: {signal.strsignal(-code)}."
    return f"The script's process exited with status {code} before run() had ended."
