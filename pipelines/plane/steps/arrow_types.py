"""One Arrow type for all of a column's values, or a refusal.

Left alone, Arrow makes a date of a datetime, 1.0 of True and bytes of text when they share a column.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import reduce
from typing import Any

import pyarrow as pa
from pyarrow import types

from pipelines.plane.steps.context import Refused

_MOST_DIGITS = 38
_INTEGER_DIGITS = 19
_INSTANT = pa.timestamp("us", "UTC")


def type_of(values: Iterable[Any], column: str, *, is_map: bool = False) -> pa.DataType:
    """For plain Python values."""
    groups: defaultdict[type, list[Any]] = defaultdict(list)
    for value in values:
        groups[type(value)].append(value)
    found = []
    for kind, group in groups.items():
        if kind is list:
            found.append(pa.list_(type_of((item for each in group for item in each), column)))
        elif kind is dict and is_map:
            keys = type_of((key for each in group for key in each), column)
            held = type_of((value for each in group for value in each.values()), column)
            found.append(_map(keys, held))
        elif kind is dict:
            names = checked_names({key: None for each in group for key in each}, f"The column {column}")
            fields = [
                (name, type_of((each.get(name) for each in group), f"{column}.{name}")) for name in names
            ]
            found.append(pa.struct(fields))
        elif issubclass(kind, datetime):
            is_naive = {value.utcoffset() is None for value in group}
            found += [pa.timestamp("us") if naive else _INSTANT for naive in sorted(is_naive)]
        else:
            found.append(plain(pa.infer_type(group), column))
    return reduce(lambda one, other: wider(one, other, column), found, pa.null())


def checked_names(names: Iterable[Any], owner: str) -> list[str]:
    seen: dict[str, str] = {}
    for name in names:
        if not isinstance(name, str) or not name:
            raise Refused("bad_value", f"{owner} has {name!r:.60} for a name. Name each part with text.")
        if name.lower() in seen:
            message = f"{owner} has both {seen[name.lower()]} and {name}, which are one name to a table."
            raise Refused("duplicate_column", f"{message} Rename one.")
        seen[name.lower()] = name
    return list(seen.values())


def plain(kind: pa.DataType, column: str) -> pa.DataType:
    """The one type that stands for all of Arrow's ways to hold such values."""
    if types.is_dictionary(kind):
        return plain(kind.value_type, column)
    if types.is_integer(kind):
        return pa.int64()
    if types.is_floating(kind):
        return pa.float64()
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return pa.large_string()
    if any(is_a(kind) for is_a in (types.is_binary, types.is_large_binary, types.is_binary_view)):
        return pa.large_binary()
    if types.is_fixed_size_binary(kind):
        return pa.large_binary()
    if types.is_timestamp(kind):
        return _INSTANT if kind.tz else pa.timestamp("us")
    if types.is_date(kind):
        return pa.date32()
    if types.is_time(kind):
        return pa.time64("us")
    if types.is_decimal(kind):
        scale = max(kind.scale, 0)
        return _decimal(kind.precision - kind.scale, scale, column)
    if types.is_map(kind):
        return _map(plain(kind.key_type, column), plain(kind.item_type, column))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return pa.list_(plain(kind.value_type, column))
    if types.is_struct(kind):
        return pa.struct([(part.name, plain(part.type, f"{column}.{part.name}")) for part in kind])
    if types.is_null(kind) or types.is_boolean(kind):
        return kind
    raise Refused("bad_value", f"The column {column} is {kind}, which no table can hold. Convert it.")


def wider(one: pa.DataType, other: pa.DataType, column: str) -> pa.DataType:
    """A type for the values of two plain ones. The cast to it must still check each value."""
    if one == other or types.is_null(other):
        return one
    if types.is_null(one):
        return other
    both = (one, other)
    if set(both) == {pa.int64(), pa.float64()}:
        return pa.float64()
    if all(types.is_decimal(each) or each == pa.int64() for each in both):
        decimals = [each if types.is_decimal(each) else pa.decimal128(_INTEGER_DIGITS, 0) for each in both]
        whole_digits = max(each.precision - each.scale for each in decimals)
        return _decimal(whole_digits, max(each.scale for each in decimals), column)
    if all(map(types.is_list, both)):
        return pa.list_(wider(one.value_type, other.value_type, column))
    if all(map(types.is_map, both)):
        return _map(
            wider(one.key_type, other.key_type, column), wider(one.item_type, other.item_type, column)
        )
    if all(map(types.is_struct, both)):
        return pa.struct(wider_fields(one, other, f"{column}."))
    first, second = (str(each).replace("large_", "").replace("int64", "integer") for each in both)
    message = f"The column {column} has both {first} and {second} values. Convert them to one type."
    raise Refused("bad_value", message)


def wider_fields(one: Iterable[pa.Field], other: Iterable[pa.Field], prefix: str = "") -> list[pa.Field]:
    kinds = {field.name: field.type for field in one}
    for field in other:
        kinds[field.name] = wider(kinds.get(field.name, pa.null()), field.type, prefix + field.name)
    checked_names(kinds, f"The column {prefix[:-1]}" if prefix else "The result")
    return [pa.field(name, kind) for name, kind in kinds.items()]


def storable(kind: pa.DataType, column: str) -> pa.DataType:
    """What has only ever been NULL becomes an integer, as a bare NULL does in SQL."""
    if types.is_map(kind):
        return _map(kind.key_type, storable(kind.item_type, column))
    if types.is_list(kind):
        return pa.list_(storable(kind.value_type, column))
    if types.is_struct(kind):
        if not kind.num_fields:
            raise Refused("bad_value", f"The column {column} has only empty dicts. Give None in their place.")
        return pa.struct([(part.name, storable(part.type, f"{column}.{part.name}")) for part in kind])
    return pa.int32() if types.is_null(kind) else kind


def _map(keys: pa.DataType, values: pa.DataType) -> pa.DataType:
    return pa.map_(pa.large_string() if types.is_null(keys) else keys, values)


def _decimal(whole_digits: int, scale: int, column: str) -> pa.DataType:
    if scale > _MOST_DIGITS:
        message = f"The column {column} has {scale} decimal places, and a table holds {_MOST_DIGITS}."
        raise Refused("bad_value", f"{message} Round it.")
    return pa.decimal128(min(max(whole_digits, 1) + scale, _MOST_DIGITS), scale)
