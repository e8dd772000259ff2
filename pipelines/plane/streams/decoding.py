"""Messages into typed rows, in the temporary table `_decoded`."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import duckdb
import pyarrow as pa
import re2

from pipelines.plane.engines.duckdb.spelling import identifier, literal
from pipelines.plane.streams import field_types
from pipelines.plane.streams.field_types import Reading, Types
from pipelines.plane.streams.messages import Messages
from pipelines.spec.streams.fields import Claim, Field, Relation

MOST_FIELDS = 500
NO_VALUE = "It has no value."
_BAD_KEY = "It has a key that cannot be a column: empty, one too many, or another's in another case."
_MOST_TRIALS = 64
_DOCUMENTS = "(SELECT *, try(decode(_value)) AS _document FROM _messages WHERE _place >= {start})"

Misfit = tuple[tuple[Field, str], ...]  # fields of one message, each with the kind of value found there


class Decoder:
    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        relation: Relation,
        types: Callable[[], Types],
        adopt: Callable[[Types], str],
        declared: Mapping[str, str],
    ) -> None:
        """`adopt` makes other types the relation's, or says why the SQL cannot have them."""
        self._connection = connection
        self._relation = relation
        self._present_types = types
        self._adopt = adopt
        self._declared = declared

    @property
    def _types(self) -> Types:
        return self._present_types()

    def pieces(self, messages: Messages) -> Iterator[None]:
        """Fill `_decoded` with each run of messages in turn. A run ends where a message changes a type.

        So the rows before that message are computed alike however the messages were batched.
        """
        self._connection.register("_messages", _as_table(messages))
        refused: dict[Misfit, str] = {}
        start = 0
        while start < len(messages):
            fields, has_unlisted = self._fields(start)
            self._decode(fields, start, has_unlisted)
            end, change = self._first_change(fields, refused) or (len(messages), ())
            if change:
                self._connection.execute(f"DELETE FROM _decoded WHERE _row_place >= {end}")
            if end > start:
                yield
            if change and (reason := self._change(change, end)):
                refused[change] = reason
            elif change:
                refused.clear()
            start = end
        self._connection.unregister("_messages")

    def _fields(self, start: int) -> tuple[list[Field], bool]:
        """Those to read, spelled as the messages spell them; and whether a * would miss some key."""
        fields = {field.name.lower(): field for field in self._relation.fields}
        typed = {name.lower(): name for name in self._types}
        keys = []
        if self._relation.takes_all or any(not fields[name].path[1:] for name in fields.keys() - typed):
            keys = self._keys(start, self._relation.takes_all, list(fields))
        spellings: dict[str, str] = {}
        for name in (*self._types, *keys):
            if name and "\0" not in name and not name.startswith("_row_"):
                spellings.setdefault(name.lower(), name)
        for folded, name in itertools.islice(spellings.items(), 2 * MOST_FIELDS):
            known = fields.get(folded) or Field((name,), Claim.UNLIKELY)
            if not known.path[1:]:
                fields[folded] = replace(known, path=(name,))
        names = {field.name for field in fields.values()}
        return list(fields.values()), self._relation.takes_all and not names.issuperset(keys)

    def _keys(self, start: int, takes_all: bool, names: list[str]) -> list[str]:
        wanted = "true" if takes_all else f"lower(key) IN ({', '.join(map(literal, names))})"
        keys = (
            f"SELECT _place, unnest(try(json_keys(_document))) AS key FROM {_DOCUMENTS.format(start=start)}"
        )
        found = self._connection.execute(
            f"SELECT key FROM ({keys}) WHERE {wanted} GROUP BY key ORDER BY min(_place), key"
        )
        return [key for (key,) in found.fetchall()]

    def _decode(self, fields: list[Field], start: int, has_unlisted: bool) -> None:
        paths = [_pointer(field) for field in fields]
        parts, values, misfits = [], [], []
        for n, field in enumerate(fields):
            reading, kind = Reading(f"_type_{n}", f"_text_{n}"), self._types.get(field.name)
            text = _exact_text(field, f"_texts[{n + 1}]") if field.is_cast else f"_texts[{n + 1}]"
            parts.append(f"_types[{n + 2}] AS {reading.json_type}, {text} AS {reading.text}")
            values.append(f"{reading.value(kind) if kind else 'NULL'} AS _field_{n}")
            misfits.append((f"{reading.text} IS NOT NULL AND _field_{n} IS NULL", reading.kind()))
        unlisted = "false"
        if has_unlisted:
            names = ", ".join(literal(field.name) for field in fields)
            unlisted = f"NOT list_has_all([{names}], json_keys(_document))"
        problem = f"""CASE WHEN _unreadable IS NOT NULL THEN _unreadable
            WHEN _value IS NULL THEN '{NO_VALUE}'
            WHEN _document IS NULL THEN 'It is not UTF-8.'
            WHEN _types IS NULL THEN 'It is not JSON.'
            WHEN _types[1] <> 'OBJECT' THEN 'It is not a JSON object.'
            WHEN {unlisted} THEN {literal(_BAD_KEY)}
            END"""
        found = ", ".join(f"CASE WHEN {is_misfit} THEN {kind} END" for is_misfit, kind in misfits)
        any_misfit = " OR ".join(is_misfit for is_misfit, _ in misfits) or "false"
        typed = (
            f"_field_{n} AS {identifier(field.name)}"
            for n, field in enumerate(fields)
            if field.name in self._types
        )
        self._connection.execute(f"""
            CREATE OR REPLACE TEMP TABLE _decoded AS
            SELECT _place AS _row_place, _partition AS _row_partition, _offset AS _row_offset,
                _key AS _row_key, _problem AS _row_problem,
                CASE WHEN _problem IS NULL AND ({any_misfit}) THEN [{found}]::VARCHAR[] END AS _row_misfit,
                {", ".join(typed)}
            FROM (SELECT *, {", ".join(values)} FROM (
                SELECT *, {problem} AS _problem, {", ".join(parts)} FROM (
                    SELECT *, try(json_type(_document, [{", ".join(["'$'", *paths])}])) AS _types,
                        try(json_extract_string(_document, [{", ".join(paths)}]::VARCHAR[])) AS _texts
                    FROM {_DOCUMENTS.format(start=start)}
                )
            ))""")

    def _first_change(self, fields: list[Field], refused: Mapping[Misfit, str]) -> tuple[int, Misfit] | None:
        """The first message that may change a type. Those before it that do not fit get their problem."""
        for kinds, place in self._connection.execute(
            "SELECT _row_misfit, min(_row_place) FROM _decoded WHERE _row_misfit IS NOT NULL "
            "GROUP BY 1 ORDER BY 2"
        ).fetchall():
            misfit = tuple((field, kind) for field, kind in zip(fields, kinds, strict=True) if kind)
            hopeless = (
                field_types.describe_misfit(field, self._types.get(field.name), kind)
                for field, kind in misfit
                if not self._candidates(field, kind)
            )
            reason = refused.get(misfit) or next(hopeless, "")
            if not reason:
                return place, misfit
            self._connection.execute(
                f"UPDATE _decoded SET _row_problem = {literal(reason)} "
                "WHERE _row_misfit IS NOT DISTINCT FROM "
                f"(SELECT _row_misfit FROM _decoded WHERE _row_place = {place})"
            )
        return None

    def _candidates(self, field: Field, found: str) -> list[str]:
        declared = self._declared.get(field.name.lower())
        return field_types.candidates(field, self._types.get(field.name), found, declared)

    def _change(self, misfit: Misfit, place: int) -> str:
        """Empty if the types have changed."""
        [(keys,)] = self._connection.execute(
            f"SELECT json_keys(decode(_value)) FROM (FROM _messages WHERE _place = {place})"
        ).fetchall()
        order = {key: n for n, key in enumerate(keys)}
        changing = sorted(misfit, key=lambda each: order.get(each[0].name, len(order)))
        names = [field.name for field, _ in changing]
        if len({*self._types, *names}) > MOST_FIELDS:
            return f"It would give the stream more than {MOST_FIELDS} columns."
        reasons = []
        for kinds in itertools.islice(
            itertools.product(*itertools.starmap(self._candidates, changing)), _MOST_TRIALS
        ):
            reasons.append(self._adopt(self._types | dict(zip(names, kinds, strict=True))))
            if not reasons[-1]:
                return ""
        return reasons[0]


def _as_table(messages: Messages) -> pa.Table:
    count, problems = len(messages), messages.problems
    unreadable = (
        pa.array(map(problems.get, range(count)), pa.string()) if problems else pa.nulls(count, pa.string())
    )
    return pa.table(
        {
            "_place": pa.arange(0, count),
            "_partition": pa.array(messages.partitions, pa.int32()),
            "_offset": pa.array(messages.offsets, pa.int64()),
            "_key": pa.array(messages.keys, pa.binary()) if messages.keys else pa.nulls(count, pa.binary()),
            "_value": pa.array(messages.values, pa.large_binary()),
            "_unreadable": unreadable,
        }
    )


def _pointer(field: Field) -> str:
    return literal("".join(f"/{key.replace('~', '~0').replace('/', '~1')}" for key in field.path))


def _exact_text(field: Field, text: str) -> str:
    """DuckDB reads a fraction as a double. One with more digits than that holds is put in quotes first."""
    key = re2.escape(field.path[-1])
    number = literal(rf'(?i)("{key}"\s*:\s*)(-?[0-9.]{{17,}}(?:e[-+]?[0-9]+)?)')
    quoted = f"""regexp_replace(_document, {number}, '\\1"\\2"', 'g')"""
    exact = f"try(json_extract_string({quoted}, {_pointer(field)}))"
    return (
        f"CASE WHEN {text} IS NOT NULL AND regexp_matches(_document, {number}) THEN {exact} ELSE {text} END"
    )
