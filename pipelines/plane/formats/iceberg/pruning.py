"""Ruling files out by their recorded bounds. It uses pyiceberg's private evaluator."""

from collections.abc import Sequence

from pyiceberg.expressions import And, BooleanExpression, EqualTo, GreaterThanOrEqual, LessThan, Reference
from pyiceberg.expressions.literals import literal
from pyiceberg.expressions.visitors import _InclusiveMetricsEvaluator
from pyiceberg.manifest import DataFile
from pyiceberg.schema import Schema

from pipelines.plane.formats.contract import Slice

# For any other type, pyiceberg and the engine might read one key as two different values.
_KEY_TYPES = ("string", "integer", "date")


def may_hold(files: Sequence[DataFile], schema: Schema, rows: Slice) -> list[DataFile]:
    column = Reference(rows.column.name)
    test: BooleanExpression
    if rows.start:
        test = And(
            GreaterThanOrEqual(term=column, value=literal(rows.start)),
            LessThan(term=column, value=literal(rows.end)),
        )
    elif rows.column.type in _KEY_TYPES:
        test = EqualTo(term=column, value=literal(rows.key))
    else:
        return list(files)
    try:
        evaluator = _InclusiveMetricsEvaluator(schema, test)
    except (ValueError, TypeError):
        return list(files)
    return [file for file in files if evaluator.eval(file)]
