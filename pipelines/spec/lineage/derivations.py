"""What is known about a value, and about the columns of a table, a file or a query."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from pipelines.spec.names import volume_of

ROWS = ""  # in place of a column: the rows themselves, as count(*) reads them
ANY_COLUMN = "*"
_CLAUSES = ("FROM", "ON", "USING", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "DISTINCT ON", "ORDER BY")


@dataclass(frozen=True, order=True)
class Origin:
    kind: str  # table, file, volume or parameter
    name: str
    column: str = ROWS  # in lower case


@dataclass(frozen=True)
class Formula:
    name: str  # of the column that it gives, or of its clause
    text: str
    line: int  # 0 if sqlglot kept none
    is_copy: bool = False  # it only hands a column on

    @property
    def is_clause(self) -> bool:
        return self.name in _CLAUSES


@dataclass(frozen=True)
class Derivation:
    origins: frozenset[Origin] = frozenset()  # it is computed from each of these
    suspects: frozenset[Origin] = frozenset()  # it may be computed from these
    doubts: tuple[str, ...] = ()  # why that cannot be told, as sentences
    formulas: tuple[Formula, ...] = ()  # the outermost first
    fields: Mapping[str, "Derivation"] = field(default_factory=dict)  # of a struct, where they are known

    def through(self, formula: Formula) -> "Derivation":
        return replace(self, formulas=tuple(dict.fromkeys((formula, *self.formulas))))

    def field(self, name: str) -> "Derivation":
        if name not in self.fields:
            return replace(self, fields={})
        inner = self.fields[name]
        return replace(inner, formulas=tuple(dict.fromkeys((*self.formulas, *inner.formulas))))


def merged(parts: Iterable[Derivation]) -> Derivation:
    parts = list(parts)
    origins = frozenset(origin for part in parts for origin in part.origins)
    return Derivation(
        origins,
        frozenset(origin for part in parts for origin in part.suspects) - origins,
        tuple(dict.fromkeys(doubt for part in parts for doubt in part.doubts)),
        tuple(dict.fromkeys(formula for part in parts for formula in part.formulas)),
    )


def doubted(why: str, *candidates: Derivation) -> Derivation:
    whole = merged(candidates)
    doubts = tuple(dict.fromkeys((why, *whole.doubts)))
    return Derivation(suspects=whole.origins | whole.suspects, doubts=doubts, formulas=whole.formulas)


@dataclass(frozen=True)
class Output:
    name: str
    value: Derivation
    source: tuple[str, ...] = ()  # the names that qualify it, in a FROM clause


@dataclass(frozen=True)
class Rest:
    """Any number of columns whose names are not known."""

    why: str
    value: Derivation = Derivation()  # what goes into each
    copies: tuple[Origin, ...] = ()  # each is also the column of the same name in these
    excluded: frozenset[str] = frozenset()
    source: tuple[str, ...] = ()

    def named(self, name: str) -> Derivation:
        """The column, if there is one."""
        copied = frozenset(replace(origin, column=name) for origin in self.copies)
        return merged([self.value, Derivation(copied)])

    @property
    def everything(self) -> Derivation:
        return doubted(self.why, self.named(ANY_COLUMN))


@dataclass(frozen=True)
class Relation:
    columns: tuple[Output | Rest, ...] = ()
    choice: Derivation = Derivation()  # what filters, joins and groups its rows
    bases: frozenset[Origin] = frozenset()  # whose rows it is made from

    @property
    def outputs(self) -> list[Output]:
        return [column for column in self.columns if isinstance(column, Output)]

    @property
    def rests(self) -> list[Rest]:
        return [column for column in self.columns if isinstance(column, Rest)]

    @property
    def everything(self) -> Derivation:
        return merged(each.value if isinstance(each, Output) else each.everything for each in self.columns)

    def certain(self, name: str) -> list[Derivation]:
        return [output.value for output in self.outputs if output.name.lower() == name]

    def possible(self, name: str) -> list[Derivation]:
        return [rest.named(name) for rest in self.rests if name not in rest.excluded]

    def result(self, name: str) -> Derivation | None:
        """A column that nothing proves to be there. None if it certainly is not."""
        if found := self.certain(name):
            return found[0]
        rests = [rest for rest in self.rests if name not in rest.excluded]
        return merged(doubted(rest.why, rest.named(name)) for rest in rests) if rests else None

    def at(self, position: int) -> Derivation:
        before = self.columns[: position + 1]
        if len(before) > position and all(isinstance(column, Output) for column in before):
            return before[position].value
        why = "It is taken by its position, among columns that are not all known."
        return doubted(why, self.everything)


def unknown_table(name: str) -> Relation:
    origin = Origin("table", name)
    why = f"The columns of {name} are not known: none are declared, and the lake gave none."
    return Relation((Rest(why, copies=(origin,)),), bases=frozenset({origin}))


def opaque(why: str, *inputs: Derivation) -> Relation:
    value = doubted(why, *inputs)
    value = replace(value, doubts=(why,))
    return Relation((Rest(why, value),), choice=value)


def origin_of_path(path: str) -> Origin:
    return Origin("volume", volume) if (volume := volume_of(path)) else Origin("file", path)
