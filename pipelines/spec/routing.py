"""Which engine may do what to a table of each format."""

from collections.abc import Mapping
from dataclasses import dataclass

FORMATS = ("iceberg", "hudi", "ducklake")
ENGINES = ("duckdb", "spark")
OPERATION_CLASSES = (
    "SELECT",
    "INSERT",
    "OVERWRITE",
    "PARTITION_OVERWRITE",
    "CTAS",
    "MERGE",
    "UPDATE",
    "DELETE",
)

_READS = ("SELECT",)
_ADDS = ("INSERT",)
_REPLACES = ("OVERWRITE", "PARTITION_OVERWRITE", "CTAS")
_CHANGES = ("MERGE", "UPDATE", "DELETE")


@dataclass(frozen=True)
class RoutingRule:
    name: str
    format: str
    operation_classes: tuple[str, ...]
    engines: tuple[str, ...]  # those permitted, the preferred one first
    reason: str


RULES = (
    RoutingRule("iceberg-read", "iceberg", _READS, ENGINES, "either engine reads Iceberg"),
    RoutingRule("iceberg-append", "iceberg", _ADDS, ENGINES, "either engine appends to Iceberg"),
    RoutingRule("iceberg-replace", "iceberg", _REPLACES, ENGINES, "either engine replaces in one commit"),
    RoutingRule("iceberg-merge", "iceberg", _CHANGES, ENGINES, "either engine changes rows in one commit"),
    RoutingRule("ducklake-on-duckdb", "ducklake", OPERATION_CLASSES, ("duckdb",), "DuckLake needs DuckDB"),
    RoutingRule("hudi-on-spark", "hudi", OPERATION_CLASSES, ("spark",), "Hudi needs Spark"),
)


@dataclass(frozen=True)
class Route:
    engine: str
    rule: str
    reason: str  # a sentence for the run page, naming the rule


class NoRoute(ValueError):
    """No rule permits the request. The message names the rule that fired, if one did."""


@dataclass(frozen=True)
class Size:
    """How much a task reads, and how much is too much for one machine."""

    input_bytes: int
    spark_above_bytes: int


def choose_engine(
    format: str,
    operation_class: str,
    pin: str = "",
    *,
    reads: Mapping[str, str] | None = None,
    size: Size | None = None,
) -> Route:
    """The rules narrow the engines down, then the pin chooses, then the size.

    `reads` gives the format of each table read.
    """
    rule = _rule_for(format, operation_class)
    if pin and pin not in rule.engines:
        raise NoRoute(f"Rule {rule.name} does not permit {pin} for {operation_class}: {rule.reason}.")
    engines = rule.engines
    for table, table_format in (reads or {}).items():
        reading = _rule_for(table_format, "SELECT")
        left = tuple(engine for engine in engines if engine in reading.engines)
        if not left or (pin and pin not in left):
            engine = pin or engines[0]
            raise NoRoute(f"Rule {reading.name} does not permit {engine} to read {table}: {reading.reason}.")
        if left != engines:
            engines, rule = left, reading
    if pin:
        engine, why = pin, f"the pipeline pins {pin}"
    elif len(engines) == 1:
        engine, why = engines[0], "there is no other choice"
    elif size and size.input_bytes > size.spark_above_bytes:
        read, most = (f"{count / 1e6:,.1f} MB" for count in (size.input_bytes, size.spark_above_bytes))
        engine, why = "spark", f"the input of {read} is over the {most} past which spark is preferred"
    else:
        engine, why = engines[0], f"{engines[0]} is preferred"
    return Route(engine, rule.name, f"Rule {rule.name}: {rule.reason}, and {why}.")


def _rule_for(format: str, operation_class: str) -> RoutingRule:
    for rule in RULES:
        if rule.format == format and operation_class in rule.operation_classes:
            return rule
    raise NoRoute(f"No routing rule covers {operation_class} on {format}.")
