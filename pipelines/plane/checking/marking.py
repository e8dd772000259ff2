"""The checks that blame rows, each as a true-or-false column beside them."""

import uuid

from pipelines.plane.engines.contract import Query, Request
from pipelines.plane.failures import TaskFailed
from pipelines.plane.fitting import DELETED, Target
from pipelines.spec.bounds import read_bound
from pipelines.spec.column_types import DecimalType, family_of, parse_type
from pipelines.spec.plans import CheckPlan

_OF_THE_WHOLE = ("freshness", "distribution_stability")
_UNNAMEABLE = f"deleted_{uuid.uuid4().hex}"  # stands beside the user's own names


def mark_rows(query: Query, request: Request, target: Target, rows: str) -> tuple[str, dict[CheckPlan, str]]:
    """A SELECT of the rows with their marks, and the name of each check's mark."""
    checks = [check for check in target.asset.checks if check.type not in _OF_THE_WHOLE]
    marks = {check: f"fails_{position}" for position, check in enumerate(checks)}
    if any(check.referenced_table == target.asset.name for check in checks):
        # The rows are read twice, and must be the same both times.
        rows = f"SELECT * FROM {query.keep(rows)}"
    # A row that only says "delete this key" is never published, and so is not judged.
    is_judged = f"{DELETED} IS NOT TRUE" if DELETED in target.carried else "true"
    conditions, joins = {}, ""
    for check, mark in marks.items():
        if check.type == "referential_integrity":
            value, known = _known_values(query, request, target, check, f"({rows}) AS own WHERE {is_judged}")
            joins += f" LEFT JOIN ({known}) AS for_{mark} ON {value} = for_{mark}.known"
            conditions[mark] = f"{value} IS NOT NULL AND for_{mark}.known IS NULL"
        else:
            conditions[mark] = _violation(query, target, check, mark, is_judged)
    marked = [f"({is_judged} AND ({condition})) IS TRUE AS {mark}" for mark, condition in conditions.items()]
    source = _with_expressions(query, target, rows, marks)
    return f"SELECT {', '.join([*target.carried, *marked])} FROM ({source}) AS fitted{joins}", marks


def _violation(query: Query, target: Target, check: CheckPlan, mark: str, is_judged: str) -> str:
    values = [target.alias(name) for name in check.columns]
    match check.type:
        case "not_null":
            return f"{values[0]} IS NULL"
        case "unique":
            rows_of_value = f"count(CASE WHEN {is_judged} THEN 1 END) OVER (PARTITION BY {', '.join(values)})"
            return f"{rows_of_value} > 1 AND ({' OR '.join(f'{value} IS NOT NULL' for value in values)})"
        case "range":
            return _out_of_range(query, check, values[0], target.columns[values[0]].type)
    return f"not_{mark} IS NOT TRUE"


def _out_of_range(query: Query, check: CheckPlan, value: str, column_type: str) -> str:
    violations = [f"isnan({value})"] if column_type == "double" else []
    is_moment = family_of(column_type) == "time"
    kind = query.type_name("timestamp" if is_moment else column_type)
    for beyond, text in (("<", check.min), (">", check.max)):
        if text is None:
            continue
        try:
            bound = read_bound(text, column_type)
        except ValueError as error:
            message = f"The check {check.name} compares a {column_type} column with '{text}'. {error}"
            raise TaskFailed("bad_value", message) from None
        # A whole or decimal column is compared with the number as written, which may have more digits.
        if not column_type.startswith(("integer", "decimal")):
            bound = f"CAST({query.literal(bound)} AS {kind})"
        violations.append(f"CAST({value} AS {kind}) {beyond} {bound}")
    return " OR ".join(violations)


def _known_values(
    query: Query, request: Request, target: Target, check: CheckPlan, own_rows: str
) -> tuple[str, str]:
    """The row's value, and a SELECT of those that it may have. Each is there once, so a join adds no row."""
    alias, sources, types = target.alias(check.columns[0]), [], []
    scan = request.tables.get(check.referenced_table)
    if check.referenced_table == target.asset.name:
        # A row may refer to another that arrives with it, and not to one that it replaces.
        referenced = target.alias(check.referenced_column)
        sources, types = [f"SELECT {referenced} AS known FROM {own_rows}"], [target.columns[referenced].type]
        has_rows = request.existing and not request.existing.is_empty
        scan = request.existing if has_rows and not target.replaces_all else None
    if scan:
        column = scan.layout.plan.column(check.referenced_column)
        if column is None:
            raise TaskFailed(
                "missing_column",
                f"{check.referenced_table} has no column {check.referenced_column}, "
                f"which the check {check.name} refers to.",
            )
        sources.append(query.stored(scan, {"known": column}))
        types.append(column.type)
    kind = query.type_name(_holding_all([target.columns[alias].type, *types], check))
    known = (
        f"SELECT DISTINCT CAST(known AS {kind}) AS known FROM ({' UNION ALL '.join(sources)}) AS referenced"
    )
    return f"CAST({alias} AS {kind})", known


def _holding_all(types: list[str], check: CheckPlan) -> str:
    if len(set(types)) == 1:
        return types[0]
    if len(set(map(family_of, types))) > 1:
        raise TaskFailed(
            "bad_value",
            f"The check {check.name} compares {check.columns[0]}, which is {types[0]}, with "
            f"{check.referenced_table}.{check.referenced_column}, which is {types[-1]}. Cast one in its SQL.",
        )
    if family_of(types[0]) == "time":
        return "timestamp"
    scales = [kind.scale for kind in map(parse_type, types) if isinstance(kind, DecimalType)]
    return "double" if "double" in types else str(DecimalType(38, max(scales)))


def _with_expressions(query: Query, target: Target, rows: str, marks: dict[CheckPlan, str]) -> str:
    """A user's expression knows the columns by their own names."""
    expressions = {mark: check.sql for check, mark in marks.items() if check.type == "expression"}
    if not expressions:
        return rows
    columns = target.columns
    names = {
        alias: query.identifier(columns[alias].name) if alias in columns else _UNNAMEABLE
        for alias in target.carried
    }
    named = (
        f"SELECT {', '.join(f'{alias} AS {name}' for alias, name in names.items())} FROM ({rows}) AS fitted"
    )
    values = [
        f"({query.condition(sql, target.layout.plan.columns)}\n) AS not_{mark}"
        for mark, sql in expressions.items()
    ]
    values += [f"{name} AS {alias}" for alias, name in names.items()]
    return f"SELECT {', '.join(values)} FROM ({named}) AS result"
