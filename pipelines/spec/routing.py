"""Which engine may do what to a table of each format."""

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


def choose_engine(format: str, operation_class: str, pin: str = "") -> Route:
    for rule in RULES:
        if rule.format == format and operation_class in rule.operation_classes:
            break
    else:
        raise NoRoute(f"No routing rule covers {operation_class} on {format}.")
    if pin and pin not in rule.engines:
        raise NoRoute(f"Rule {rule.name} does not permit {pin} for {operation_class}: {rule.reason}.")
    engine = pin or rule.engines[0]
    if pin:
        why = f"the pipeline pins {pin}"
    else:
        why = f"{engine} is preferred" if len(rule.engines) > 1 else "there is no other choice"
    return Route(engine, rule.name, f"Rule {rule.name}: {rule.reason}, and {why}.")
