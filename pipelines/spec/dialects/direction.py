"""What a translation between DuckDB and Spark needs to know of its two ends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from pipelines.spec.dialects.refusals import Invalid, NotPortable
from pipelines.spec.dialects.values import NULL, UNKNOWN, Value, digits_of, duckdb_family, type_of


@dataclass(frozen=True)
class SortKey:
    value: Value
    descending: bool
    nulls_first: bool

    def __str__(self) -> str:
        return f"{self.value} {self.manner}"

    @property
    def manner(self) -> str:
        return f"{'DESC' if self.descending else 'ASC'} NULLS {'FIRST' if self.nulls_first else 'LAST'}"


@dataclass(frozen=True)
class Call:
    """A function or an operator, with its operands already translated."""

    name: str
    arguments: tuple[Value, ...]
    distinct: bool = False
    ignores_nulls: bool = False
    order: tuple[SortKey, ...] = ()
    condition: str = ""  # of FILTER
    window: str = ""  # of OVER, with its brackets
    type: str = UNKNOWN  # of the result, where it is known before the rule is applied

    @property
    def suffix(self) -> str:
        condition = f" FILTER (WHERE {self.condition})" if self.condition else ""
        return condition + (f" OVER {self.window}" if self.window else "")

    @property
    def mapped_type(self) -> str | None:
        """The type of a list that a lambda filters or transforms. None for any other call."""
        if not self.arguments or self.arguments[-1].family != "lambda":
            return None
        body = self.arguments[-1].literal
        return self.arguments[0].type if "filter" in self.name else body and f"{body}[]"

    def allow_only(self, *, distinct: bool = False, nulls: bool = False, order: bool = False) -> None:
        for is_written, is_allowed, words in (
            (self.distinct, distinct, "DISTINCT"),
            (self.ignores_nulls, nulls, "IGNORE NULLS"),
            (self.order, order, "ORDER BY"),
        ):
            if is_written and not is_allowed:
                raise NotPortable(f"{words} in {self.name}")

    def quoted(self, index: int) -> str:
        """The text of an argument that is a string literal, or nothing if it was left out."""
        return (self.arguments[index].literal or "") if index < len(self.arguments) else ""

    def write(self, writing: "Writing") -> str:
        return self.fill(writing) if isinstance(writing, str) else writing(self)

    def fill(self, template: str) -> str:
        return template.format(
            *self.arguments,
            all=", ".join(map(str, self.arguments)),
            distinct="DISTINCT " if self.distinct else "",
            nulls=" IGNORE NULLS" if self.ignores_nulls else "",
            over=self.suffix,
        )


# A template for `Call.fill`, or a function that writes the call.
Writing = str | Callable[[Call], str]
# For each name, or names separated by spaces: the writing for each signature. See `signatures`.
Rules = Mapping[str, Mapping[str, Writing]]


def by_name(rules: Rules) -> Rules:
    return {name: overloads for names, overloads in rules.items() for name in names.split()}


class Direction(ABC):
    dialect: str
    engine: str
    functions: Rules
    aggregates: Rules  # window functions too
    remedies: Mapping[str, str]  # for functions that are refused
    unnest: tuple[str, str]  # its name in the dialect, and in the engine
    failure: str  # the engine's function that raises an error

    @abstractmethod
    def name(self, name: str) -> str: ...

    @abstractmethod
    def text(self, text: str) -> str: ...

    @abstractmethod
    def type_name(self, kind: str) -> str: ...

    @abstractmethod
    def variable(self, name: str, kind: str) -> str: ...

    @abstractmethod
    def number(self, literal: str) -> Value: ...

    @abstractmethod
    def struct(self, fields: Mapping[str, Value]) -> str: ...

    @abstractmethod
    def function(self, parameter: str, body: Value) -> str: ...

    @abstractmethod
    def apply(self, writing: Writing, call: Call, converted: tuple[Value, ...]) -> Value:
        """Write a call whose arguments its signature has converted."""

    @abstractmethod
    def write_cast(self, value: Value, kind: str, lenient: bool) -> str: ...

    def cast(self, value: Value, kind: str, *, lenient: bool = False) -> Value:
        """As the dialect converts. A lenient cast gives NULL for what it cannot convert."""
        if kind in (value.type, UNKNOWN, NULL):
            return value
        if value.type == NULL:
            return Value(f"CAST(NULL AS {self.type_name(kind)})", kind)
        return Value(self.write_cast(value, kind, lenient), kind, aggregated=value.aggregated)

    def unify(self, values: Sequence[Value], *, compared: bool = False) -> list[Value]:
        """In one type, so that the engine has nothing to convert by rules of its own."""
        kinds = {value.type for value in values} - {NULL}
        families = set(map(duckdb_family, kinds))
        if UNKNOWN in kinds:
            return [replace(value, type=UNKNOWN, literal=None) for value in values]
        if len(kinds) <= 1:
            kind = next(iter(kinds), NULL)
        elif "decimal" in families and families <= {"int", "decimal"} and compared:
            # Near 38 digits an engine would drop places to make room. An overflow is at least an error.
            scale = max(digits_of(each)[1] for each in kinds)
            whole = max(precision - places for precision, places in map(digits_of, kinds))
            kind = f"DECIMAL({min(whole + scale, 38)},{scale})"
        else:
            try:
                kind = type_of(lambda operands: f"coalesce({', '.join(operands)})", values)
            except Invalid:
                raise NotPortable(f"Mixing {' and '.join(sorted(kinds))}", "CAST them to one type.") from None
        return [self.cast(value, kind) for value in values]
