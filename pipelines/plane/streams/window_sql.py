"""The SQL of open windows. Times are microseconds since 1970.

A row of the state stands for some messages of one key. For TUMBLE and HOP it counts in each window that
starts from `_first` to `_last`, so a message is kept once however many windows it is in. For SESSION they are
the times of the session's first and last messages.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.streams.scope import Scope
from pipelines.spec.streams.windows import Windowing

BEFORE_ALL, AFTER_ALL = -(2**62), 2**62
_ORDER = ("_row_time", "_row_partition", "_row_offset")


@dataclass(frozen=True)
class WindowSql:
    plan: Windowing
    delay: int

    @property
    def is_session(self) -> bool:
        return self.plan.kind == "session"

    def shaped(self, scope: Scope, rows: str | None, watermark: int, latest: Mapping[int, int]) -> str:
        """A row for each message that passes the filter; `_first` is past `_last` if it is in no open window.

        Lateness goes by the message's own partition. That is never behind the stream's watermark, and unlike
        it does not depend on what happened to be read from the others first. `latest` has each partition's
        greatest event time before this batch.
        """
        times = (latest.get(partition, BEFORE_ALL) for partition in range(max(latest, default=0) + 1))
        earlier = f"{list(times)}[_row_partition + 1]"
        plan, own = self.plan, f"greatest(greatest(_row_latest, {earlier}) - {self.delay}, {watermark})"
        if self.is_session:
            # An earlier one could belong to a session that has closed.
            is_late = f"_row_time < {own}"
            first, last = f"_row_time + ({is_late})::BIGINT", "_row_time"
        else:
            first, last = self._first_open(f"greatest(_row_time, {own})"), self._floor("_row_time")
            is_late = f"{first} > {self._first_open('_row_time')}"
        values = (f"{value.sql} AS {value.name}" for value in (*plan.keys, *plan.values))
        aliases = (f"{alias.sql} AS {identifier(alias.name)}" for alias in plan.aliases)
        columns = (f"{first} AS _first", f"{last} AS _last", f"{is_late} AS _is_late", "_row_place", *_ORDER)
        return scope.select(", ".join((*columns, *aliases, *values)), rows)

    def unmerged(self, shaped: str) -> str:
        names = [value.name for value in (*self.plan.keys, *self.plan.values)]
        order = _ORDER if self.plan.keeps_rows else ()
        return (
            f"SELECT {', '.join(('_first', '_last', *names, *order))} FROM ({shaped}) WHERE _first <= _last"
        )

    def merged(self, state: str) -> str:
        if self.plan.keeps_rows:
            return state
        values = (
            f"{value.merged_by}({value.name}) AS {value.name}" if value.merged_by else value.name
            for value in (*self.plan.keys, *self.plan.values)
        )
        return f"SELECT {', '.join(('_first', '_last', *values))} FROM ({state}) GROUP BY ALL"

    def joined(self, state: str) -> str:
        """Each row with the bounds of its whole session."""
        if not self.is_session:
            return state
        keys = ", ".join(("true", *(key.name for key in self.plan.keys)))
        ordered = f"PARTITION BY {keys} ORDER BY _first"
        before = f"max(_last) OVER ({ordered} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
        opens = f"coalesce(_first >= {before} + {self.plan.size}, true)"
        return f"""
            SELECT * EXCLUDE (_opens, _number)
                REPLACE (min(_first) OVER whole AS _first, max(_last) OVER whole AS _last)
            FROM (
                SELECT *, count_if(_opens) OVER ({ordered}) AS _number
                FROM (SELECT *, {opens} AS _opens FROM ({state}))
            ) WINDOW whole AS (PARTITION BY {keys}, _number)"""

    def is_spent(self, watermark: int) -> str:
        """Whether all of a row's windows have closed."""
        return f"_last <= {watermark - self.plan.size}"

    def closing(self, state: str, before: int, watermark: int) -> str:
        """A row for each of a row's windows that closes as the watermark moves on."""
        size, slide = self.plan.size, self.plan.slide
        if self.is_session or slide == size:
            bounds = f"_first AS _start, _last + {size} AS _end"
            return f"SELECT *, {bounds} FROM ({state}) WHERE {self.is_spent(watermark)}"
        first = f"greatest(_first, {self._first_open(str(before))})"
        starts = f"unnest(generate_series({first}, least(_last, {watermark - size}), {slide}))"
        rows = f"SELECT *, {starts} AS _start FROM ({state}) WHERE _first <= {watermark - size}"
        return f"SELECT *, _start + {size} AS _end FROM ({rows})"

    @property
    def group(self) -> str:
        return ", ".join(("_start", "_end", *(key.name for key in self.plan.keys)))

    def results(self, closing: str) -> str:
        plan = self.plan
        if plan.keeps_rows:  # for first(), list() and their like
            closing = f"{closing} ORDER BY {', '.join(_ORDER)}"
        columns = (
            self.group,
            "make_timestamp(_start) AS window_start, make_timestamp(_end) AS window_end",
            *(f"{sql} AS _result_{n}" for n, sql in enumerate(plan.aggregates)),
        )
        groups = f"SELECT {', '.join(columns)} FROM ({closing}) GROUP BY {self.group} ORDER BY {self.group}"
        return f"SELECT {plan.select} FROM ({groups}) WHERE CASE WHEN {plan.having} THEN true ELSE false END"

    def _floor(self, time: str) -> str:
        slide = self.plan.slide
        return f"({time} - ({time} % {slide} + {slide}) % {slide})"

    def _first_open(self, watermark: str) -> str:
        """The start of the first window that ends after it."""
        return f"({self._floor(f'({watermark} - {self.plan.size})')} + {self.plan.slide})"
