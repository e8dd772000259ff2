"""What a rule may refer to: the rest of the project, and the pipeline that it is checking."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from pipelines.spec.decoding import NotText, decode
from pipelines.spec.findings import Place, Report
from pipelines.spec.guard import Statement
from pipelines.spec.listing import problem_of
from pipelines.spec.plans import Surroundings, TablePlan
from pipelines.spec.schema.pipeline import PipelineSpec


@dataclass
class ProjectScope:
    report: Report
    names: Mapping[str, Collection[str]]  # of each kind, including those whose files are broken
    existing_formats: Mapping[str, str]
    tables: dict[str, TablePlan] = field(default_factory=dict)  # those whose columns are all known
    written_formats: dict[str, str] = field(default_factory=dict)  # of each table that an asset writes
    # Every table that may be read. None when a broken file leaves that open.
    readable: Collection[str] | None = None
    surroundings: Surroundings = field(default_factory=Surroundings)

    @property
    def is_quick_start(self) -> bool:
        return not self.names["Layer"]

    def format_of(self, table: str) -> str:
        return self.tables[table].format if table in self.tables else self.written_formats.get(table, "")

    def check_table(self, name: str, place: Place) -> None:
        if self.readable is None or name in self.readable:
            return
        remedy = "Name a table that an asset writes." if self.is_quick_start else "Declare it under tables/."
        guess = self.report.suggest(name, self.readable)
        self.report.error(place, "table-unknown", f"The project has no table {name}.", guess + remedy)

    def check_format_kept(self, table: str, declared: str, place: Place) -> None:
        existing = self.existing_formats.get(table, declared)
        if declared and declared != existing:
            message = f"{table} already exists as {existing}, and cannot become {declared}."
            remedy = f"Keep {existing}, or declare a table of another name and copy the rows."
            self.report.error(place, "format-is-immutable", message, remedy)

    def check_resource(self, kind: str, name: str, place: Place) -> None:
        if name and name not in self.names[kind]:
            remedy = f"{self.report.suggest(name, self.names[kind])}Declare it under {kind.lower()}s/."
            self.report.error(place, "resource-unknown", f"The project has no {kind} {name}.", remedy)

    def column_type(self, table: str, column: str, place: Place) -> str | None:
        """The type of a column, reporting one that the table lacks. None when it cannot be known."""
        if table not in self.tables or not column:
            return None
        types = {declared.name: declared.type for declared in self.tables[table].columns}
        if column not in types:
            remedy = f"{self.report.suggest(column, types)}Its columns are {', '.join(types)}."
            self.report.error(place, "column-unknown", f"{table} has no column {column}.", remedy)
        return types.get(column) or None


@dataclass
class PipelineScope:
    project: ProjectScope
    name: str
    spec: PipelineSpec
    labels: dict[str, str]
    folder: Mapping[str, bytes]
    # Those already inspected, by their text and dialect.
    statements: dict[tuple[str, str], Statement] = field(default_factory=dict)

    @property
    def report(self) -> Report:
        return self.project.report

    @property
    def format(self) -> str:
        return self.spec.routing.format if self.spec.routing else ""

    def place_in(self, path: str, line: int = 1) -> Place:
        return Place(f"pipelines/{self.name}/{path}", line)

    def read_text(self, path: str, named_at: Place) -> str | None:
        """The text of a file that pipeline.yaml names, or None once the reason is reported."""
        if path not in self.folder:
            remedy = f"{self.report.suggest(path, self.folder)}Paths start at pipelines/{self.name}/."
            self.report.error(named_at, "file-missing", f"The pipeline's folder has no {path}.", remedy)
            return None
        problem = problem_of(path, self.folder[path])
        if problem == "bad_name":
            remedy = "Use lower-case letters, digits, _ and -, with one dot, in at most 255 characters."
            self.report.error(named_at, "file-name", f"{path} is not a valid name for a file.", remedy)
        elif problem == "too_big":
            self.report.error(named_at, "file-too-big", f"{path} is over 256 KiB.", "Shorten or split it.")
            return None
        try:
            return decode(self.folder[path])
        except NotText as error:
            error.report(self.place_in(path).file, self.report)
            return None


def refuse_repeats(entries: Iterable[tuple[str, Place]], what: str, report: Report) -> None:
    first_places: dict[str, Place] = {}
    for name, place in entries:
        if name in first_places:
            message = f"The {what} {name} is already on line {first_places[name].line}."
            report.error(place, "duplicate-entry", message, "Keep one of them.")
        elif name:
            first_places[name] = place


def refuse_past(limit: int, count: int, what: str, place: Place, report: Report) -> None:
    if count > limit:
        report.error(place, "too-many-entries", f"There are {count} {what}.", f"Keep at most {limit}.")
