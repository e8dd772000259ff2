"""What this machine has to run tasks with."""

import os
import shutil
from importlib.util import find_spec

from django.conf import settings

from pipelines.plane.orders import Compute


def compute_here() -> Compute:
    return Compute(
        memory_limit_mb=settings.TASK_MEMORY_MB,
        has_spark=not what_spark_lacks(),
        spark_url=settings.SPARK_URL,
        spark_jars=settings.SPARK_JARS,
        jar_cache=str(settings.HOME / "jars"),
        spark_above_bytes=settings.SPARK_ABOVE_MB * 1_000_000,
    )


def what_spark_lacks() -> str:
    """What to install before this machine can run Spark. Empty if nothing."""
    if find_spec("pyspark") is None:
        return "the Spark extra, with `pip install 'headrace[spark]'`"
    has_java = os.environ.get("JAVA_HOME") or shutil.which("java")
    if not has_java and not settings.SPARK_URL.startswith("sc://"):
        return "Java 17 or 21, or name a Spark Connect server in HEADRACE_SPARK_URL"
    return ""
