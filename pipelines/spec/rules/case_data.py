"""The rows and files that a test case holds or names. Their values are typed when the case runs."""

import posixpath
from dataclasses import replace

from pipelines.spec.case_plans import FilePlan, RowsPlan
from pipelines.spec.documents import Text
from pipelines.spec.findings import Place
from pipelines.spec.listing import clean_path
from pipelines.spec.rules.scope import PipelineScope
from pipelines.spec.schema.case import ExpectedRows, GivenRows, TableRows, VolumeFile
from pipelines.spec.schema.shape import Shape

ROW_FILE_ENDINGS = (".csv", ".tsv", ".json", ".jsonl", ".parquet")


def compile_given(given: GivenRows, pipeline: PipelineScope) -> RowsPlan:
    project, report = pipeline.project, pipeline.report
    if given.columns and not project.is_quick_start:
        message = f"The Table {given.table} already gives the columns' types."
        report.error(given.at("columns"), "field-not-applicable", message, "Remove columns.")
    elif project.is_quick_start and given.block.get("rows") == [] and not given.columns:
        message = f"With no rows and no Table, nothing says what columns {given.table} has."
        report.error(given.at("rows"), "field-required", message, "Add columns: {name: type, …}.")
    return replace(_rows(given, pipeline), types=given.columns)


def compile_expected(expected: ExpectedRows, pipeline: PipelineScope) -> RowsPlan:
    table = pipeline.project.tables.get(expected.table)
    if table and expected.tolerance is not None and not any("double" in each.type for each in table.columns):
        message = f"A tolerance is for doubles, and {table.name} has none."
        pipeline.report.error(expected.at("tolerance"), "field-not-applicable", message, "Remove it.")
    return replace(_rows(expected, pipeline), tolerance=expected.tolerance)


def compile_file(file: VolumeFile, pipeline: PipelineScope) -> FilePlan:
    report = pipeline.report
    pipeline.project.check_resource("Volume", file.volume, file.at("volume"))
    _require_one_of(file, ("text", "file"), pipeline)
    content = _read_file(file.file, file.at("file"), pipeline) if file.wrote("file") else file.text.encode()
    if file.wrote("text") and not file.path:
        remedy = "Give it one, such as incoming/orders.csv."
        report.error(file.at("text"), "field-required", "A file written as text has no path.", remedy)
    elif file.path and not clean_path(file.path):
        remedy = "Write it from the volume's top, as in incoming/orders.csv."
        report.error(file.at("path"), "file-path", f"'{file.path}' is not a path inside the volume.", remedy)
    path = clean_path(file.path) or f"incoming/{posixpath.basename(file.file)}"
    return FilePlan(file.volume, path, content)


def _rows(entry: TableRows, pipeline: PipelineScope) -> RowsPlan:
    _require_one_of(entry, ("rows", "csv", "file"), pipeline)
    for row in entry.rows:
        if not row:
            pipeline.report.error(row.place, "field-required", "The row has no column.", "Give it a value.")
        for column, place in row.places.items():
            if column in row:  # not a merge key
                pipeline.project.column_type(entry.table, column, place)
    plan = RowsPlan(entry.table, entry.at("table"), entry.rows)
    if isinstance(csv := entry.block.get("csv"), Text):
        if csv.style != "|" and "\n" in csv.source:
            message = "YAML would join the lines of this csv."
            pipeline.report.error(entry.at("csv"), "wrong-type", message, "Start it with csv: |.")
        return replace(plan, content=csv.encode(), csv_line=csv.place.line + (csv.style == "|"))
    if not entry.wrote("file"):
        return plan
    place = entry.at("file")
    if not entry.file.lower().endswith(ROW_FILE_ENDINGS):
        remedy = f"Name a file that ends in {', '.join(ROW_FILE_ENDINGS)}."
        pipeline.report.error(place, "file-path", f"Rows cannot be read from '{entry.file}'.", remedy)
        return plan
    file = pipeline.place_in(clean_path(entry.file)).file
    return replace(plan, file=file, content=_read_file(entry.file, place, pipeline))


def _read_file(written: str, place: Place, pipeline: PipelineScope) -> bytes:
    path = clean_path(written)
    if path not in pipeline.folder:
        guess = pipeline.report.suggest(f"tests/{path}", pipeline.folder)
        remedy = f"{guess}Paths start at pipelines/{pipeline.name}/."
        pipeline.report.error(place, "file-missing", f"The pipeline's folder has no {written}.", remedy)
    return pipeline.folder.get(path, b"")


def _require_one_of(entry: Shape, keys: tuple[str, ...], pipeline: PipelineScope) -> None:
    written = [key for key in keys if entry.wrote(key)]
    if len(written) != 1:
        message = f"The entry has {' and '.join(written) or 'no content'}."
        empty = " For an empty table, write rows: []." if "rows" in keys else ""
        pipeline.report.error(entry.at(), "exactly-one", message, f"Write one of {', '.join(keys)}.{empty}")
