"""What is said of a rejected record, and how much of it is shown."""

from collections.abc import Sequence

from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.plane.records.matching import Wanted, names_of
from pipelines.plane.records.readers.contract import Records
from pipelines.spec.column_types import ColumnType, DecimalType, Primitive
from pipelines.spec.load_plans import LoadPlan

# Verdicts. Each one above UNPARSED is a check that failed.
LOADED, FILTERED, BLANK, UNPARSED = range(4)
MASK = "***"
_LONGEST_VALUE = 10_000  # characters


def own(*words: object) -> str:
    """The name of a column of ours, which stands beside the user's."""
    return identifier(":".join(map(str, ("headrace", *words))))


VERDICT = own("verdict")


def describe_misfit(kind: ColumnType) -> str:
    match kind:
        case Primitive("integer"):
            return "is not a whole number that fits an integer"
        case Primitive("double"):
            return "is not a number that a double can hold"
        case DecimalType():
            return f"is not a number that fits {kind} without rounding"
        case Primitive("date" | "timestamp" | "timestamptz"):
            return f"is not a {kind}, or needs options.dateFormat"
    return f"is not a {kind}"


class Rejections:
    def __init__(self, load: LoadPlan, records: Records, columns: Sequence[Wanted]) -> None:
        self._is_private = load.has_private_columns
        self._names = dict(enumerate(names_of(records)))
        self._shown = set(self._names)
        if self._is_private:
            # A private value may have slipped into any other place, or be under a misspelt name.
            self._names = {column.field: column.name for column in columns if column.field is not None}
            private = {column.field for column in columns if column.plan.privacy}
            self._shown = set() if records.is_positional else set(self._names) - private
        self._reasons: list[tuple[str, str]] = []

    def add(self, column: Wanted | None, reason: str, value: str = "") -> int:
        """The verdict for this reason. Given the value, the reason is what follows it in a sentence."""
        said = literal(f"The value {reason}." if value else reason)
        if value and column and column.field in self._shown:
            said = f"'''' || left({value}::VARCHAR, 60) || {literal(f'{chr(39)} {reason}.')}"
        self._reasons.append((literal(column.name) if column else "NULL", said))
        return UNPARSED + len(self._reasons)

    def columns(self) -> list[str]:
        """The verdict, the line, and for a rejected record its column, reason and JSON."""
        reasons = list(enumerate([("NULL", own("problem")), *self._reasons], UNPARSED))
        column, reason = (
            f"CASE {VERDICT} {' '.join(f'WHEN {verdict} THEN {each[part]}' for verdict, each in reasons)} END"
            for part in (0, 1)
        )
        said = {"column": column, "reason": reason, "record": self._record()}
        return [
            VERDICT,
            own("line"),
            *(
                f"CASE WHEN {VERDICT} >= {UNPARSED} THEN ({value})::VARCHAR END AS {own(name)}"
                for name, value in said.items()
            ),
        ]

    def _record(self) -> str:
        members = ", ".join(
            f"{literal(name)}, {own('field', number) if number in self._shown else literal(MASK)}"
            for number, name in sorted(self._names.items())
        )
        text = literal(MASK) if self._is_private else f"left({own('text')}, {_LONGEST_VALUE})"
        return f"if({own('text')} IS NULL, json_object({members}), json_object('text', {text}))"
