"""The words that a pipeline is described with."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from math import isfinite
from typing import Any, Self, TypeVar

from pipelines.builder.errors import PipelineError

Row = Mapping[str, Any]
Word = TypeVar("Word", bound=StrEnum)


class PipelineMode(StrEnum):
    BATCH = "batch"
    STREAM = "stream"
    IVM = "ivm"


class OnViolation(StrEnum):
    DROP = "drop"
    FAIL = "fail"


def word_of(words: type[Word], given: str, subject: str) -> Word:
    try:
        return words(str(given).lower())
    except ValueError:
        remedy = f"Give {' or '.join(repr(word.value) for word in words)}."
        raise PipelineError(subject, f"{given!r} is no {words.__name__}.", remedy) from None


@dataclass(frozen=True)
class Expectation:
    view: str
    name: str
    condition: str  # a row breaks it where this is false or NULL
    on_violation: OnViolation | str = OnViolation.FAIL


@dataclass(frozen=True)
class CdcChange:
    """One row's whole image before a change, after it, or both."""

    before: Row | None
    after: Row | None

    @classmethod
    def insert(cls, row: Row) -> Self:
        return cls(None, _image(row))

    @classmethod
    def delete(cls, row: Row) -> Self:
        return cls(_image(row), None)

    @classmethod
    def update(cls, before: Row, after: Row) -> Self:
        return cls(_image(before), _image(after))


def _image(row: Row) -> Row:
    if not hasattr(row, "keys") or not len(row):
        message = f"{row!r:.60} is not a row."
        raise PipelineError("CdcChange", message, "Give one dict, with a value for each column.")
    # A copy, because a script may fill the same dict again.
    return {name: deepcopy(value) if isinstance(value, list | dict) else value for name, value in row.items()}


@dataclass(frozen=True)
class RunPolicy:
    """When updates become a tick. Make one with `coalesce`, `immediate` or `batched`."""

    kind: str
    seconds: float = 0

    @classmethod
    def coalesce(cls, window: float | timedelta = 0.1) -> Self:
        """One tick for the updates that arrive within `window` of the first."""
        return cls("coalesce", _seconds(window))

    @classmethod
    def immediate(cls) -> Self:
        """One tick for each update."""
        return cls("immediate")

    @classmethod
    def batched(cls, interval: float | timedelta) -> Self:
        """Ticks by the clock, `interval` apart."""
        return cls("batched", _seconds(interval))

    @classmethod
    def of(cls, given: "RunPolicy | str | None") -> "RunPolicy":
        if isinstance(given, RunPolicy):
            return given
        # The method itself, with its brackets forgotten, means the same as its name.
        match str(getattr(given, "__name__", given or "coalesce")).lower():
            case "coalesce":
                return cls.coalesce()
            case "immediate":
                return cls.immediate()
        remedy = "Give 'coalesce', 'immediate' or RunPolicy.batched(seconds)."
        raise PipelineError("RunPolicy", f"{given!r} is no complete policy.", remedy)


def _seconds(given: float | timedelta) -> float:
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    if not isinstance(seconds, int | float) or not isfinite(seconds) or seconds <= 0:
        raise PipelineError("RunPolicy", f"{given!r} is no length of time.", "Give seconds above zero.")
    return seconds
