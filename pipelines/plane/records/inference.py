"""The table and the `load` that would take a sample file, proved by loading it."""

import re
import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from pipelines.plane.engines.duckdb.spelling import literal
from pipelines.plane.records.contract import Conversion, Counts, LocalFile
from pipelines.plane.records.converting import convert
from pipelines.plane.records.inference_types import Typing, infer_types
from pipelines.plane.records.inference_widths import infer_layout
from pipelines.plane.records.matching import names_of
from pipelines.plane.records.opening import connected
from pipelines.plane.records.readers import format_of, read_records, xml
from pipelines.plane.records.readers.contract import Reading, Records
from pipelines.plane.records.unpacking import unpacked
from pipelines.plane.stopping import StopSignal
from pipelines.spec.load_plans import LoadColumnPlan, LoadPlan
from pipelines.spec.plans import Column, TablePlan

_EMPTY = "It has no record with a column. Use a sample that has some."


@dataclass(frozen=True)
class Inference:
    columns: tuple[Column, ...]
    load: LoadPlan
    counts: Counts  # of the sample, loaded with the two
    notes: tuple[str, ...]


def infer(sample: Path, load: LoadPlan, widths: Sequence[int] = ()) -> Inference:
    """`load` has what is known already. Raises FileRefused, or another TaskFailed."""
    with tempfile.TemporaryDirectory(prefix="headrace-") as scratch:
        folder, stop = Path(scratch).resolve(), StopSignal()
        file = LocalFile(sample.name, shutil.copyfile(sample, folder / "sample"))
        with connected(folder, stop) as connection:
            reading = _with_layout(unpacked(Reading(file, load, (), folder, connection, stop)), widths)
            try:
                columns, load, notes = _describe(reading, read_records(reading))
            except duckdb.Error as error:
                cause = str(error).partition("\n")[0].rstrip(".")
                raise reading.refusal(
                    f"It could not be read to its end: {cause}. Use another sample."
                ) from None
            table = TablePlan(name="sample.sample", columns=columns)
            trial = convert([reading.file], Conversion(load, table, folder), stop)
            notes += [note.removeprefix(f"{file.name}: ") for note in trial.notes]
            if trial.rejects:
                first = f"SELECT line, reason FROM {literal(str(trial.rejects))} ORDER BY line LIMIT 3"
                notes += [
                    f"Line {line} would be rejected: {why}" for line, why in connection.sql(first).fetchall()
                ]
    return Inference(columns, load, trial.counts[0], tuple(notes))


def _with_layout(reading: Reading, widths: Sequence[int]) -> Reading:
    """With what a load must be told about this format."""
    load = reading.load.model_copy(update={"format": format_of(reading)})
    if load.format == "xml":
        load = _with_options(load, {"row_tag": xml.row_tag_of(reading)})
    elif load.format == "fixed":
        spans, has_header = infer_layout(reading, widths)
        if not spans:
            raise reading.refusal(_EMPTY)
        names = _column_names([heading for heading, _ in spans])
        columns = [
            LoadColumnPlan(name=name, width=width) for name, (_, width) in zip(names, spans, strict=True)
        ]
        load = _with_options(load, {"header": has_header}).model_copy(update={"columns": tuple(columns)})
    return replace(reading, load=load)


def _with_options(load: LoadPlan, options: Mapping[str, object]) -> LoadPlan:
    """Those that it has already stay."""
    added = {name: value for name, value in options.items() if getattr(load.options, name) is None}
    return load.model_copy(update={"options": load.options.model_copy(update=added)})


def _describe(reading: Reading, records: Records) -> tuple[tuple[Column, ...], LoadPlan, list[str]]:
    if not records.fields:
        raise reading.refusal(_EMPTY)
    fields = names_of(records)
    if repeated := [name for name, count in Counter(fields).items() if count > 1]:
        raise reading.refusal(
            f"It has two columns named {repeated[0]!r}. Rename one; or, if that line is no header, "
            "set options.header to false."
        )
    typing = _type_fields(reading, records)
    names = _column_names(fields)
    columns = tuple(
        Column(name=name, type=str(typing.kinds.get(number) or _own_type(reading, records, number)))
        for number, name in enumerate(names)
    )
    load = _with_options(reading.load, typing.options)
    renamed = [
        LoadColumnPlan(name=name, source=field)
        for name, field in zip(names, fields, strict=True)
        if name != field
    ]
    notes = [
        f"{names[number]} is a string, because {doubt}" for number, doubt in sorted(typing.doubts.items())
    ]
    if typing.empty:
        notes.append(
            f"Check the type of what has no value: {', '.join(names[each] for each in typing.empty)}."
        )
    if records.is_positional and any(re.fullmatch(r"[-+\d.,/: ]+", field) for field in fields):
        notes.append(
            "The header has a number or a date. If that line is a record, set options.header to false."
        )
    return columns, load.model_copy(update={"columns": load.columns or tuple(renamed)}), notes


def _type_fields(reading: Reading, records: Records) -> Typing:
    texts = [number for number in range(len(records.fields)) if _own_type(reading, records, number, "") == ""]
    if records.shortcut:
        try:
            return infer_types(reading, records, texts)
        except (duckdb.InvalidInputException, duckdb.NotImplementedException):
            records = records.shortcut.reread()
    return infer_types(reading, records, texts)


def _own_type(reading: Reading, records: Records, number: int, otherwise: str = "string") -> str:
    """What the file itself says: Parquet of every column, and the others of a list or a struct."""
    natural = records.fields[number].natural_type
    return (natural or "string") if reading.load.format == "parquet" or "<" in natural else otherwise


def _column_names(fields: Sequence[str]) -> list[str]:
    """In snake case, which SQL needs no quotes for. A field that is already so keeps its name."""
    names: list[str] = []
    taken: set[str] = set()
    for number, field in enumerate(fields, 1):
        parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z]|[A-Z]{2})", "_", unicodedata.normalize("NFKC", field))
        spaced = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in parted.lower())
        name = stem = re.sub(r"^(?=\d)", "column_", "_".join(spaced.split())) or f"column_{number}"
        copies = 1
        while name in taken or (name != field and name in fields):
            name = f"{stem}_{(copies := copies + 1)}"
        names.append(name)
        taken.add(name)
    return names
