"""What the engine needs of a Spark, whether it drives its own or calls a server."""

from contextlib import AbstractContextManager
from typing import Protocol

from pyspark.sql import SparkSession

from pipelines.plane.engines.contract import Usage
from pipelines.plane.stopping import StopSignal


class SparkSaidNo(Exception):
    """Holds Spark's error and its causes as text, which may quote a parameter's value."""


class Host(Protocol):
    def session(
        self, settings: dict[str, str], stop: StopSignal, usage: Usage
    ) -> AbstractContextManager[SparkSession]:
        """A session that shares nothing with others, and whose work has ended when the block has.

        Spark's errors leave it as SparkSaidNo, or as TaskFailed if Spark itself is gone.
        """
