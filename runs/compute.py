"""What this machine has to run tasks with."""

import os
import re
import shutil
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from django.conf import settings

from console.errors import FailedPrecondition
from pipelines.plane.orders import Compute
from pipelines.spec.trains import CURRENT_TRAIN, TRAINS

SPARK_EXTRA = "the Spark extra, with `pip install 'headrace[spark]'`"

_OLDEST_JAVA = 17


def compute_here() -> Compute:
    return Compute(
        memory_limit_mb=settings.TASK_MEMORY_MB,
        has_spark="spark" in engines_here(),
        spark_url=settings.SPARK_URL,
        spark_jars=settings.SPARK_JARS,
        jar_cache=str(settings.HOME / "jars"),
        spark_above_bytes=settings.SPARK_ABOVE_MB * 1_000_000,
    )


def train_here() -> str:
    train = settings.TRAIN or CURRENT_TRAIN
    if train not in TRAINS:
        raise FailedPrecondition(f"HEADRACE_TRAIN must be one of {', '.join(TRAINS)}, or unset.")
    return train


def engines_here() -> list[str]:
    """Those of its train that are installed."""
    return [engine for engine in TRAINS[train_here()] if engine != "spark" or not what_spark_lacks()]


def what_spark_lacks() -> str:
    """What to install before this machine can run Spark. Empty if nothing."""
    if not _has_pyspark():
        return SPARK_EXTRA
    if not settings.SPARK_URL.startswith("sc://") and not _has_java():
        return "Java 17 or 21, or name a Spark Connect server in HEADRACE_SPARK_URL"
    return ""


# Both are asked once, so that what a worker announced as it started is what each of its tasks is told.
@cache
def _has_pyspark() -> bool:
    return find_spec("pyspark") is not None


@cache
def _has_java() -> bool:
    home = os.environ.get("JAVA_HOME")  # Spark looks nowhere else if this is set
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    if java is None:
        return False
    try:
        release = (Path(java).resolve().parent.parent / "release").read_text(errors="replace")
    except OSError:
        return True  # a launcher, whose version only starting it would tell
    version = re.search(r'^JAVA_VERSION="([0-9]+)', release, re.MULTILINE)
    return version is None or int(version[1]) >= _OLDEST_JAVA
