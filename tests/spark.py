"""Spark for the tests: a local session's settings, and servers of a test's own on free loopback ports."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from pipelines.plane.engines.spark import jars
from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import Compute
from tests.services import Missing, find

# In the user's cache, so that a jar is fetched once and not for each test's home.
JAR_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headrace", "jars")


def compute(*, on_s3=False, **fields):
    """For a local session, unless `fields` has a spark_url. Skips if Java, pyspark or a jar cannot be had."""
    if lacking := _lacking(on_s3):
        pytest.skip(lacking)
    return Compute(has_spark=True, jar_cache=str(JAR_CACHE), **fields)


def _java():
    home = os.environ.get("JAVA_HOME")
    return str(Path(home, "bin", "java")) if home else find("java", "Java")


@cache
def _lacking(on_s3):
    if not find_spec("pyspark"):
        return "pyspark is not installed: it comes with the extra `spark`"
    try:
        _java()
        for jar in jars.needed(on_s3=on_s3):
            jars.find(jar, Compute(jar_cache=str(JAR_CACHE)))
    except (Missing, TaskFailed) as error:
        return str(error)
    return ""
