"""What a name means at one place in a statement."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from pipelines.spec.lineage.derivations import Derivation, Relation, doubted, merged


@dataclass
class Scope:
    parent: "Scope | None" = None
    common_tables: dict[str, Relation] = field(default_factory=dict)
    sources: dict[str, Relation] = field(default_factory=dict)  # by each name that qualifies one
    joined: Relation = field(default_factory=Relation)  # what a bare * gives
    aliases: dict[str, Derivation] = field(default_factory=dict)
    windows: dict[str, Any] = field(default_factory=dict)

    def inner(self) -> "Scope":
        return Scope(self, dict(self.common_tables))

    def resolve(self, path: Sequence[str]) -> Derivation:
        """The statement is taken to run, so a name that only one source can have is that source's."""
        candidates: list[Derivation] = []
        scope: Scope | None = self
        while scope:
            found, is_settled = scope._meanings(path)
            candidates += found
            scope = None if is_settled else scope.parent
        return one_of(candidates, ".".join(path))

    def _meanings(self, path: Sequence[str]) -> tuple[list[Derivation], bool]:
        """What it may be at this level, and whether it is certainly one of those."""
        for length in range(len(path) - 1, 0, -1):
            source, name = self.sources.get(".".join(path[:length])), path[length]
            if source and (found := source.certain(name) or source.possible(name)):
                return _fields(found, path[length + 1 :]), True
        name, fields = path[0], path[1:]
        if found := self.joined.certain(name):
            return _fields(found, fields), True
        # A column wins over an alias of the same name, and over a table's name as a struct.
        found = self.joined.possible(name)
        if name in self.aliases:
            return _fields([*found, self.aliases[name]], fields), True
        if name in self.sources and not fields:
            return [*found, self.sources[name].everything], True
        return _fields(found, fields), False


def one_of(candidates: Sequence[Derivation], name: str) -> Derivation:
    if not candidates:
        return doubted(f"No source is known to have {name}.")
    if all(candidate == candidates[0] for candidate in candidates):
        return candidates[0]
    why = f"{name} could come from more than one place, and not all of their columns are known."
    return doubted(why, merged(candidates))


def _fields(values: Sequence[Derivation], path: Sequence[str]) -> list[Derivation]:
    return [reduce(Derivation.field, path, value) for value in values]
