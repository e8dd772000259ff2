"""What each materialization means, in plain Python. A row is (key, kind, value, time)."""

from collections import Counter


class DuplicateKey(Exception):
    pass


def _age(row):
    return (row[3] is not None, row[3])


def winners(result, ordered):
    if ordered:
        result = {row for row in result if _age(row) == max(_age(r) for r in result if r[0] == row[0])}
    if max(Counter(row[0] for row in result).values(), default=1) > 1:
        raise DuplicateKey
    return list(result)


def write(table, how, result, ordered):
    """A row of an scd1's result has a fifth value, which says whether to delete it."""
    match how:
        case "snapshot":
            return result
        case "append":
            return table + result
        case "delete_insert":
            return [row for row in table if row[0] not in {new[0] for new in result}] + result
        case "partition_overwrite":
            return [row for row in table if row[1] not in {new[1] for new in result}] + result
    for new in winners(result, ordered):
        if not (ordered and any(row[0] == new[0] and _age(row) > _age(new) for row in table)):
            is_deleted = how == "scd1" and new[4]
            table = [row for row in table if row[0] != new[0]] + ([] if is_deleted else [new[:4]])
    return table


def write_versions(table, result):
    """A row of the table also has its valid_from and valid_to."""
    for new in winners(result, ordered=True):
        time = new[3]
        current = next((row for row in table if row[0] == new[0] and row[5] is None), None)
        others = [row for row in table if row is not current]
        if current is None:
            table = [*table, (*new, time, None)]
        elif time < current[3]:
            continue
        elif new[:3] == current[:3] or time == current[4]:
            table = [*others, (*new, current[4], None)]
        else:
            table = [*others, (*current[:5], time), (*new, time, None)]
    return table
