"""What a name means at one place in a statement."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from pipelines.spec.dialects.parsing import fold
from pipelines.spec.dialects.refusals import Invalid
from pipelines.spec.dialects.values import Value

Named = tuple[str, Value]


@dataclass(frozen=True)
class Relation:
    """A translated query or table."""

    sql: str
    columns: Sequence[tuple[str, str]] = ()  # each name, with its type
    is_open: bool = False  # it has columns that are not known


@dataclass(frozen=True)
class Source:
    """One item of a FROM clause."""

    levels: tuple[str, ...]  # what a column may be qualified with, in whole or by its last levels
    alias: str  # in the translation
    columns: Sequence[Named]
    is_open: bool

    def unknown_column(self, quoted_name: str) -> Value:
        return Value(f"{self.alias}.{quoted_name}" if self.alias else quoted_name)

    def answers_to(self, qualifier: tuple[str, ...]) -> bool:
        return self.levels[-len(qualifier) :] == qualifier


@dataclass(frozen=True)
class Scope:
    common_tables: Mapping[str, Relation] = field(default_factory=dict)
    outer: "Scope | None" = None
    sources: Sequence[Source] = ()
    columns: Sequence[Named] = ()  # as * gives them: a column of USING is there once
    aliases: Mapping[str, exp.Expr] = field(default_factory=dict)
    windows: Mapping[str, exp.Window] = field(default_factory=dict)
    parameters: Mapping[str, Value] = field(default_factory=dict)  # of the lambdas around this place
    # Where an alias hides a column of its name, as in HAVING: the columns that it does not hide.
    unhidden: frozenset[str] | None = None
    # In the grand total of no rows, these keys are NULL.
    absent_keys: frozenset[str] = frozenset()

    @property
    def is_open(self) -> bool:
        return any(source.is_open for source in self.sources)

    def before(self, aliased: exp.Expr) -> "Scope":
        """An item of the select list sees only the aliases to its left."""
        item = aliased.parent if isinstance(aliased.parent, exp.Alias) else aliased
        earlier = item.parent.expressions[: item.index] if item.parent else []
        return replace(
            self, aliases={fold(each.alias): each.this for each in earlier if isinstance(each, exp.Alias)}
        )

    def qualified(self, qualifier: tuple[str, ...], name: str, quote: Callable[[str], str]) -> Value | None:
        for source in self.sources:
            if source.answers_to(qualifier):
                if found := find(source.columns, name):
                    return found
                if source.is_open:
                    return source.unknown_column(quote(name))
        return self.outer.qualified(qualifier, name, quote) if self.outer else None


def find(columns: Sequence[Named], name: str) -> Value | None:
    found = [value for each, value in columns if fold(each) == fold(name)]
    if len(found) > 1:
        raise Invalid(f"More than one column is named {name}.", "Put its table's name before it.")
    return found[0] if found else None


def distinct_names(names: Sequence[str]) -> list[str]:
    """As DuckDB tells a subquery's columns apart: a, a_1, a_2."""
    taken: dict[str, str] = {}
    for name in names:
        candidate, number = name, 0
        while fold(candidate) in taken:
            number += 1
            candidate = f"{name}_{number}"
        taken[fold(candidate)] = candidate
    return list(taken.values())
