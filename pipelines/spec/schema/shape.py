"""Reading a block of YAML into typed fields without stopping at a mistake.

A value that its field refuses is reported and left out, so the field holds its default and the rest of the
file is still checked. Every field therefore has a default; `REQUIRED` lists the keys that must be written.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from pipelines.spec.documents import Block, Items, Text
from pipelines.spec.findings import Place, Report

_WRONG_TYPES = {
    "tuple_type": ("must be a list", "Write [a, b], or one item on each line after a dash."),
    "dict_type": ("must be a mapping", "Write its keys and values on indented lines below it."),
    "string_type": ("must be a single value", "Write one, quoted if it holds brackets or a colon."),
}


class Refusal(ValueError):
    """Raised by a field's validator. `problem` continues a sentence that starts with the field's name."""

    def __init__(self, rule: str, problem: str, remedy: str) -> None:
        super().__init__(problem)
        self.rule = rule
        self.problem = problem
        self.remedy = remedy

    @classmethod
    def wrong_type(cls, expected: str) -> "Refusal":
        return cls("wrong-type", *_WRONG_TYPES.get(expected, _WRONG_TYPES["string_type"]))


class Shape(BaseModel):
    """Methods take a key as YAML spells it."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, defer_build=True)

    REQUIRED: ClassVar[tuple[str, ...]] = ()
    _block: Block = PrivateAttr()

    @classmethod
    def from_block(cls, block: Block, report: Report) -> Self:
        return cls.model_validate(block, context=report)

    @property
    def block(self) -> Block:
        return self._block

    def at(self, key: str = "") -> Place:
        """Where `key` is written, or else where this block starts."""
        block = self._block
        return block.places.get(key, block.place)

    def wrote(self, key: str) -> bool:
        """Whether `key` was given a value, even one that was refused."""
        return self._block.get(key) is not None

    def each(self, key: str) -> Iterator[tuple[str, Place]]:
        """The items of a list of scalars, each with its place."""
        items = self._block.get(key)
        if isinstance(items, Items):
            for item, place in zip(items, items.places, strict=True):
                if isinstance(item, Text):
                    yield str(item), place

    def accepted(self, only: tuple[str, ...] = ()) -> dict[str, Any]:
        """The fields that were written and not refused, by their Python names."""
        return {name: getattr(self, name) for name in self.model_fields_set if not only or name in only}

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, block: object, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> Self:
        if not isinstance(block, Block):
            raise Refusal.wrong_type("dict_type")
        report = info.context
        assert isinstance(report, Report)
        _check_keys(block, _keys_of(cls), cls.REQUIRED, report)
        values: dict[str, Any] = {key: value for key, value in block.items() if value is not None}
        try:
            shape = validate(values)
        except ValidationError as error:
            problems = error.errors(include_url=False)
            for problem in problems:
                _report_value(block, problem, report)
            shape = validate(_without(values, {problem["loc"][:2] for problem in problems}))
        shape._block = block
        return shape


@cache
def _keys_of(shape: type[Shape]) -> tuple[str, ...]:
    return tuple(field.alias or name for name, field in shape.model_fields.items())


def _check_keys(block: Block, known: tuple[str, ...], required: tuple[str, ...], report: Report) -> None:
    guesses = ""
    for key, value in block.items():
        if key in known:
            continue
        guess = report.suggest(key, known)
        guesses += guess
        remedy = f"{guess}The keys here are {', '.join(known)}."
        if block.is_inline and value is None and not guess:
            remedy = 'Inside {…} a comma ends a value: quote one that holds a comma, as in "decimal(18,2)".'
        report.error(block.places[key], "unknown-key", f"{key} is not a key here.", remedy)
    for key in required:
        # A misspelt key is one mistake, not two.
        if block.get(key) in (None, "") and f" {key}?" not in guesses:
            place = block.places.get(key, block.place)
            report.error(place, "field-required", f"{key} is missing.", f"Give {key} a value.")


def _report_value(block: Block, problem: ErrorDetails, report: Report) -> None:
    key, *inside = problem["loc"]
    subject, place, container = str(key), block.places[str(key)], block[str(key)]
    if inside and isinstance(container, Items):
        subject, place = f"An item of {key}", container.places[int(inside[0])]
    elif inside and isinstance(container, Block):
        subject, place = f"{key}.{inside[0]}", container.places[str(inside[0])]
    refusal = problem.get("ctx", {}).get("error")
    if not isinstance(refusal, Refusal):
        refusal = Refusal.wrong_type(problem["type"])
    report.error(place, refusal.rule, f"{subject} {refusal.problem}.", refusal.remedy)


def _without(values: dict[str, Any], refused: set[tuple[int | str, ...]]) -> dict[str, Any]:
    """Leave out each refused value; of a list or a mapping, only the refused entries."""
    kept = {key: value for key, value in values.items() if (key,) not in refused}
    for key in {str(location[0]) for location in refused if len(location) > 1}:
        if isinstance(values[key], list):
            kept[key] = [item for index, item in enumerate(values[key]) if (key, index) not in refused]
        else:
            kept[key] = {name: item for name, item in values[key].items() if (key, name) not in refused}
    return kept
