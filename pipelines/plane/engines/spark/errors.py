"""Spark's errors, as a person should read them."""

import re

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from pipelines.plane.engines.contract import Request
from pipelines.plane.engines.spark import jars
from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import S3Access
from pipelines.plane.redaction import HIDDEN, without_anything_quoted, without_values

SPARK_ERRORS = (PySparkException, Py4JError, ConnectionError)  # the last is a call to a JVM that has died

_OURS = re.compile(r"headrace:([a-z_]+):(.*?):headrace", re.DOTALL)
_OUR_CLASSES = (
    "bad_value",
    "unknown_column",
    "duplicate_column",
    "null_in_required_column",
    "outside_partition",
)
_CONDITION = re.compile(r"\[([A-Z][A-Z0-9_.]+)\] (.*?)\s*SQLSTATE: ", re.DOTALL)
_WRAPPERS = ("TASK_WRITE_FAILED", "FAILED_READ_FILE", "FAILED_EXECUTE_UDF", "WRITING_JOB")
_EXCEPTION = re.compile(r"\b(?:[a-z0-9]+\.)+([A-Z][\w$]*(?:Exception|Error))(?:: |\) )?([^\n]*)")
_BYPASS = re.compile(r"\s*If necessary set \S+ to \S+ to bypass this error\.")
_NO_JAR = re.compile(
    r"(?:ClassNotFound|NoClassDefFound|DATA_SOURCE_NOT_FOUND|plugin class).*(?:iceberg|awssdk)"
)
_NO_MEMORY = re.compile(r"OutOfMemoryError|UNABLE_TO_ACQUIRE_MEMORY|Not enough memory to")
_LOST_ROWS = re.compile(
    r"CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND|ExecutorLostFailure|FetchFailed|indeterminate|Context was shut down"
)
_STORAGE = re.compile(
    r"(?:IO|NotFound|NoSuch(?:File|Key|Bucket)|AccessDenied|Forbidden|S3|SdkClient)Exception|FAILED_READ_FILE"
)
_LONGEST_MESSAGE = 2000


def raise_in_sql(error_class: str, message_sql: str) -> str:
    """An expression that fails the task with this class and message."""
    return f"raise_error('headrace:{error_class}:' || {message_sql} || ':headrace')"


def out_of_memory() -> TaskFailed:
    return TaskFailed(
        "out_of_memory",
        "Spark ran out of memory. Raise HEADRACE_TASK_MEMORY_MB, or on a cluster spark.executor.memory.",
    )


def explain(report: str, request: Request, s3: S3Access | None) -> TaskFailed:
    """`report` has the error and its causes, outermost first."""
    for secret in filter(None, (s3.secret_access_key, s3.session_token, s3.access_key_id) if s3 else ()):
        report = re.sub(rf"(?<![\w/-]){re.escape(secret)}(?![\w/-])", HIDDEN, report)
    conditions = [found for found in _CONDITION.findall(report) if not found[0].startswith(_WRAPPERS)]
    condition, message = conditions[0] if conditions else ("", _root_cause(report))
    is_raised = condition == "USER_RAISED_EXCEPTION"
    if is_raised and (ours := _OURS.match(message)) and ours[1] in _OUR_CLASSES:
        return TaskFailed(ours[1], ours[2])
    # What the user's SQL met or raised may quote anything, so it is not searched for other causes.
    evidence = condition if condition.startswith(("USER_", "CAST_", "INVALID_")) else report
    if _NO_JAR.search(evidence):
        packages = ",".join(jar.coordinates for jar in jars.needed(on_s3=bool(s3)))
        message = f"This Spark lacks Iceberg's jars. Start its server with --packages {packages}."
        return TaskFailed("engine_unavailable", message)
    if _NO_MEMORY.search(evidence):
        return out_of_memory()
    if _LOST_ROWS.search(evidence):
        return TaskFailed("runner_lost", "Spark lost an executor, and with it rows of this task's result.")
    error_class = "io_error" if not condition and _STORAGE.search(report) else "sql_error"
    message = without_values(_BYPASS.sub("", message), request.secrets, is_free_text=is_raised)
    # Spark puts names in backticks, and may quote something computed from a parameter in any message.
    if error_class == "sql_error" and set(request.secrets) & set(request.variables):
        message = without_anything_quoted(message, request.secrets)
    label = f"Spark, {condition}" if condition and not is_raised else "Spark"
    return TaskFailed(error_class, f"{label}: {message.strip()}"[:_LONGEST_MESSAGE])


def _root_cause(report: str) -> str:
    causes = [f"{name}: {text}".rstrip(": ") for name, text in _EXCEPTION.findall(report)]
    return causes[-1] if causes else report.strip().partition("\n")[0]
