"""A table's column profile, and its figures as a page or a terminal shows them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from console.accounts.actors import Actor
from console.errors import FailedPrecondition, Unavailable
from pipelines.lakes import lake_of
from pipelines.plane.cells import cell_text
from pipelines.plane.reader_pool import ReadFailed
from pipelines.tables import readers
from pipelines.tables.access import access_of
from pipelines.tables.models import Table

if TYPE_CHECKING:
    from pipelines.plane.profiling import ColumnProfile, Profile

_LONGEST_FIGURE = 60
_CHART_WIDTH = 240  # as the template's viewBox
_CHART_HEIGHT = 56


@dataclass(frozen=True)
class Bar:
    x: float
    width: float
    y: float
    height: float
    label: str


def profile_in_console(table: Table, *, actor: Actor) -> "Profile":
    access = access_of(actor, table.environment)
    readers.admit(access, "table.profile", table.name)
    try:
        return readers.read(access, "profile", table_name=table.name)
    except ReadFailed as failure:
        remedy = f"`headrace metrics {table.name}` has no limits."
        raise Unavailable(f"The profile cannot be made. {failure.message} {remedy}") from None


def profile_here(table: Table, *, actor: Actor) -> "Profile":
    """In this process, and with no limits."""
    from pipelines.plane import exposure, profiling, reading  # slow to import

    access = access_of(actor, table.environment)
    readers.admit(access, "table.profile", table.name)
    try:
        return profiling.profile(exposure.Reader(lake_of(table.environment), access.restrictions), table.name)
    except reading.QueryFailed as failure:
        raise FailedPrecondition(f"{table.name} cannot be profiled. {failure.message}") from None


def figures_of(column: "ColumnProfile", rows: int) -> dict[str, Any]:
    """As text, with ≈ before what is approximate. A figure that the column lacks is empty."""

    def marked(field: str, text: str) -> str:
        return f"≈ {text}" if text and field in column.approximate else text

    quartiles = [marked("quartiles", _figure(value)) for value in column.quartiles] or ["", "", ""]
    return {
        "name": column.name,
        "type": column.type,
        "nulls": f"{column.nulls:,}" + (f" ({_share(column.nulls, rows)})" if column.nulls else ""),
        "distinct": marked("distinct", f"{column.distinct:,}"),
        "nans": f"{column.nans:,}" if column.nans else "",
        "infinities": f"{column.infinities:,}" if column.infinities else "",
        "min": _figure(column.min),
        "max": _figure(column.max),
        "mean": "" if column.mean is None else _rounded(column.mean),
        **dict(zip(("q1", "median", "q3"), quartiles, strict=True)),
        "top": [
            {"value": _figure(value), "count": f"{times:,}", "percent": round(100 * times / rows, 1)}
            for value, times in column.top_values
        ],
        "is_top_approximate": "top_values" in column.approximate,
        "bars": _bars(column),
    }


def _figure(value: object) -> str:
    return "''" if value == "" else cell_text(value, _LONGEST_FIGURE) or ""


def _rounded(mean: float) -> str:
    return f"{mean:.2f}".rstrip("0").rstrip(".") if 1000 <= abs(mean) < 1e15 else f"{mean:.6g}"


def _share(part: int, whole: int) -> str:
    """Never 0% of something, nor 100% of less than all."""
    percent = 100 * part / whole
    if part < whole and not 0.1 <= percent <= 99.9:
        return "<0.1%" if percent < 1 else ">99.9%"
    return f"{percent:.1f}".removesuffix(".0") + "%"


def _bars(column: "ColumnProfile") -> list[Bar]:
    tallest = max((each.rows for each in column.histogram), default=0)
    bars = []
    for position, each in enumerate(column.histogram):
        if each.rows:
            step = _CHART_WIDTH / len(column.histogram)
            height = round(max(_CHART_HEIGHT * each.rows / tallest, 2), 1)  # a lone outlier must show
            span = " to ".join(dict.fromkeys(map(_figure, (each.lowest, each.highest))))
            x, width, y = (round(size, 1) for size in (position * step + 1, step - 2, _CHART_HEIGHT - height))
            bars.append(Bar(x, width, y, height, f"{span}: {each.rows:,}"))
    return bars
