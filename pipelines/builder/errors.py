"""The ways in which a pipeline composed in Python says no."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb

from pipelines.builder.reports import RunReport
from pipelines.plane.engines.contract import Request
from pipelines.plane.engines.duckdb.errors import explain
from pipelines.plane.failures import TaskFailed
from pipelines.plane.steps.context import Refused


@dataclass(frozen=True)
class ValidationError:
    subject: str  # such as "view totals"
    message: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.subject}: {self.message} {self.remedy}".rstrip()


class PipelineError(Exception):
    """Names what is at fault, the cause and the remedy."""

    def __init__(self, subject: str, message: str, remedy: str = "") -> None:
        self.errors: Sequence[ValidationError] = (ValidationError(subject, message, remedy),)
        self.report: RunReport | None = None  # of the run that it ended

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


class InvalidPipeline(PipelineError):
    def __init__(self, errors: Sequence[ValidationError]) -> None:
        self.errors = tuple(errors)
        self.report = None


class ExpectationFailed(PipelineError):
    def __init__(self, view: str, failures: dict[str, int], message: str, remedy: str) -> None:
        super().__init__(f"view {view}", message, remedy)
        self.view = view
        self.failures = failures  # how many rows broke each expectation


@contextmanager
def blaming(subject: str, remedy: str) -> Iterator[None]:
    """Turns what the engine and the plane raise into PipelineError. The plane's own have their remedy."""
    try:
        yield
    except duckdb.Error as error:
        failure = explain(error, Request("", tables={}), first_line=None)
        is_ours = failure.error_class == "bad_value"
        message = " ".join(failure.message.split()).rstrip(".")
        raise PipelineError(subject, f"{message}.", "" if is_ours else remedy) from None
    except (TaskFailed, Refused) as failure:
        raise PipelineError(subject, failure.message.replace("run() gave", "It was given")) from None
    except OSError as error:
        raise PipelineError(subject, f"{error}.", remedy) from None
