"""Rules about which keys go together."""

from collections.abc import Iterable, Sequence

from pipelines.spec.findings import Report
from pipelines.spec.schema.shape import Shape


def require_keys(shape: Shape, keys: Iterable[str], needed_by: str, report: Report) -> None:
    for key in keys:
        if shape.block.get(key) in (None, "", []):
            report.error(shape.at(key), "field-required", f"{needed_by} needs {key}.", f"Give {key} a value.")


def refuse_keys(shape: Shape, keys: Iterable[str], circumstance: str, report: Report) -> None:
    for key in keys:
        if shape.block.get(key) not in (None, "", []):
            message = f"{key} would have no effect {circumstance}."
            report.error(shape.at(key), "field-not-applicable", message, "Remove it.")


def require_one_key(shape: Shape, keys: Sequence[str], report: Report, rule: str = "exactly-one") -> None:
    written = [key for key in keys if shape.wrote(key)]
    if len(written) != 1:
        message = f"{' and '.join(written)} are set together." if written else f"There is no {keys[0]}."
        place = max(map(shape.at, written), default=shape.at())
        report.error(place, rule, message, f"Set exactly one of {', '.join(keys)}.")
