"""The parts of a lineage graph, once they hold only what one person may see."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pipelines.spec.lineage.derivations import ANY_COLUMN, Formula

# `value`: computed from it. `maybe`: that cannot be told. `rows`: it filters, joins or groups the rows.
# `check`: only a check reads it.
How = Literal["value", "maybe", "rows", "check"]


class Key(NamedTuple):
    kind: str  # table, restricted, file, volume, parameter or variable
    name: str
    column: str = ""  # in lower case; empty for the whole
    pipeline: str = ""  # of a file or a parameter, whose names mean nothing outside it

    @property
    def is_table(self) -> bool:
        return self.kind in ("table", "restricted")

    @property
    def is_column(self) -> bool:
        return self.kind == "table" and self.column not in ("", ANY_COLUMN)

    def __str__(self) -> str:
        if self.kind == "table":
            return f"{self.name}.{self.column}" if self.column else self.name
        place = f"{self.pipeline}/{self.name}" if self.pipeline else self.name
        return f"{self.kind}:{place}#{self.column}" if self.column else f"{self.kind}:{place}"


Link = tuple[Key, How]


@dataclass(frozen=True)
class Node:
    key: Key
    title: str
    subtitle: str
    label: str  # both, on one line
    is_restricted: bool = False
    pipeline: str = ""  # that writes it, or whose file or parameter it is
    unknown: tuple[str, ...] = ()  # why some of its lineage cannot be told
    note: str = ""
    formulas: tuple[Formula, ...] = ()
    filters: tuple[Formula, ...] = ()  # the clauses that choose its rows
    withheld: str = ""  # why the formulas are left out
    file: str = ""  # its SQL or script, in the pipeline's folder
    is_inline: bool = False  # its SQL is in pipeline.yaml, and may be read


@dataclass(frozen=True)
class Placed:
    node: Node
    distance: int  # in steps; negative upstream
    inputs: tuple[Link, ...]  # those that are in the graph
    has_more: bool  # the graph stops here, and the lineage does not


@dataclass(frozen=True)
class Graph:
    focus: Key | None
    nodes: dict[Key, Placed]  # the focus, then upstream and downstream, the nearest first
    is_cut: bool  # by its size

    @property
    def edges(self) -> list[tuple[Key, Key, How]]:
        return [(source, key, how) for key, placed in self.nodes.items() for source, how in placed.inputs]
