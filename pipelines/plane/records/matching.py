"""Which of a file's fields fills each column."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipelines.plane.records.readers.contract import Reading, Records
from pipelines.plane.records.readers.headers import key_of
from pipelines.spec.column_types import ColumnType, parse_type
from pipelines.spec.load_expressions import columns_read_by
from pipelines.spec.load_plans import PRIVACY_WORDS, LoadColumnPlan, LoadPlan
from pipelines.spec.plans import TablePlan

_NAMES_SHOWN = 12
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Wanted:
    plan: LoadColumnPlan
    kind: ColumnType
    is_required: bool = False
    is_declared: bool = True  # otherwise a script or a privacy expression decides its type
    field: int | None = None  # its place among one file's fields

    @property
    def name(self) -> str:
        return self.plan.name


def declared_columns(load: LoadPlan, table: TablePlan) -> list[Wanted]:
    plans = {plan.name.lower(): plan for plan in load.columns}
    return [
        Wanted(
            plans.get(column.name.lower(), LoadColumnPlan(name="")).model_copy(update={"name": column.name}),
            parse_type(column.type),
            column.required,
        )
        for column in table.columns
    ]


def columns_of_files(load: LoadPlan, files: Sequence[Records], existing: Sequence[str] = ()) -> list[Wanted]:
    """Every field of any file, as `load` or the existing table names it, then those that `load` adds."""
    ruled = {plan.name.lower() for plan in load.columns}
    kept = {name.lower(): LoadColumnPlan(name=name) for name in existing if name.lower() not in ruled}
    types: dict[str, set[str]] = {}
    plans: dict[str, LoadColumnPlan] = {}
    for records in files:
        earlier = {key_of(plan.field): plan for plan in (*kept.values(), *plans.values())}
        for name, field in zip(names_of(records), records.fields, strict=True):
            given = [plan for plan in load.columns if key_of(plan.field) == key_of(name)]
            for plan in given or [
                plans.get(name.lower())
                or kept.get(name.lower())
                or earlier.get(key_of(name))
                or LoadColumnPlan(name=name)
            ]:
                plans[plan.name.lower()] = plan
                types.setdefault(plan.name.lower(), set()).update({field.natural_type} - {""})
    plans |= {plan.name.lower(): plan for plan in load.columns}
    return [
        Wanted(plan, _common_type(plan, types.get(key, set())), is_declared=False)
        for key, plan in plans.items()
    ]


def _common_type(plan: LoadColumnPlan, types: set[str]) -> ColumnType:
    if types == {"integer", "double"}:
        types = {"double"}
    return parse_type(min(types) if len(types) == 1 and plan.privacy not in PRIVACY_WORDS else "string")


def names_of(records: Records) -> list[str]:
    return [field.name or f"column_{number}" for number, field in enumerate(records.fields, 1)]


def match(reading: Reading, records: Records, columns: Sequence[Wanted]) -> tuple[list[Wanted], list[str]]:
    """The columns with their fields, and what to say of those left over on either side."""
    names = names_of(records)
    places: dict[str, list[int]] = {}
    for number, name in enumerate(names):
        places.setdefault(key_of(name), []).append(number)
    exact = {column.plan.field for column in columns}
    matched = [replace(column, field=_place(reading, column, names, places, exact)) for column in columns]
    taken = {column.field for column in matched} - {None}
    extra = [name for number, name in enumerate(names) if number not in taken]
    missing = [column for column in matched if column.field is None and not column.plan.script]
    # With a private column not found, what was taken for the header may be a record.
    others = "" if any(column.plan.privacy for column in missing) else _listed(extra)
    if missing and not taken:
        raise reading.refusal(_describe_no_match(records, missing, others))
    for column in missing:
        _refuse_near_miss(reading, column.plan, extra)
        _refuse_if_needed(reading, column, others)
    notes = []
    if missing:
        lacked = _listed([column.plan.field for column in missing])
        notes.append(f"It lacks {lacked}, for which the default or NULL is loaded.")
    if extra:
        notes.append(f"The table has no column for {others or f'{len(extra)} of its fields'}.")
    return matched, notes


def other_fields_read(load: LoadPlan, records: Records, columns: Sequence[Wanted]) -> list[Wanted]:
    """By the load's SQL. A field that fills a column goes by that name alone, so that its privacy holds."""
    taken = {column.field for column in columns}
    free = {key_of(name): number for number, name in enumerate(names_of(records)) if number not in taken}
    read = {name.lower() for expression in load.expressions for name in columns_read_by(expression)}
    return [
        Wanted(
            LoadColumnPlan(name=name),
            parse_type(records.fields[number].natural_type or "string"),
            field=number,
        )
        for name in sorted(read - {column.name.lower() for column in columns})
        if (number := free.get(key_of(name))) is not None
    ]


def _place(
    reading: Reading, column: Wanted, names: list[str], places: dict[str, list[int]], exact: set[str]
) -> int | None:
    field = column.plan.field
    found = [
        number
        for number in places.get(key_of(field), ())
        if names[number] == field or names[number] not in exact
    ]
    if len(found) > 1 and column.plan.source:
        found = [number for number in found if names[number] == field] or found
    if len(found) > 1:
        raise reading.refusal(
            f"It has both {names[found[0]]!r} and {names[found[1]]!r}, and either could fill {column.name}. "
            "Rename one, or give the column the exact name in `from`."
        )
    return found[0] if found else None


def _refuse_near_miss(reading: Reading, plan: LoadColumnPlan, extra: list[str]) -> None:
    # address_2 is no misspelling of address_1.
    keys = {key_of(name): name for name in extra if _DIGITS.findall(name) == _DIGITS.findall(plan.name)}
    if not plan.source and (near := difflib.get_close_matches(key_of(plan.name), keys, 1, cutoff=0.8)):
        name = keys[near[0]]
        raise reading.refusal(
            f"It has no column {plan.name}, but has {name!r}. If that is the one, write "
            f"{{name: {plan.name}, from: {name!r}}} under load.columns; if not, write from: {plan.name}."
        )


def _refuse_if_needed(reading: Reading, column: Wanted, others: str) -> None:
    # With no table, a rule for a column that is not there is likely misspelt, and was to mask another.
    is_named = not column.is_declared and column.plan in reading.load.columns
    if (column.is_required or is_named) and column.plan.default is None:
        why = "load.columns names" if is_named else "the table requires"
        has = f" Its other columns are {others}." if others else ""
        raise reading.refusal(
            f"It has no column {column.plan.field}, which {why}.{has} "
            "Add the column, or give it `from` or a `default` under load.columns."
        )


def _describe_no_match(records: Records, missing: Sequence[Wanted], others: str) -> str:
    has = f" It has {others}." if others else ""
    remedy = "Give each column its name in the file with `from`"
    if records.is_positional:
        remedy += ", or say how the file is written with options.header, skip or separator"
    elif len(records.fields) <= _NAMES_SHOWN:
        remedy += ". If the records are wrapped in another, deliver them without it"
    return f"It has none of the columns {_listed([column.plan.field for column in missing])}.{has} {remedy}."


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(repr(name[:60]) for name in names[:_NAMES_SHOWN]) + more
