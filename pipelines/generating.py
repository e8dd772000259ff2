"""Bringing the models in a project's folder up to date with their flows."""

from dataclasses import dataclass, field
from pathlib import Path

from console.errors import FailedPrecondition
from pipelines.folders import read_folder
from pipelines.spec.decoding import NotText, decode
from pipelines.spec.findings import Report
from pipelines.spec.flows import generate_model, model_of, read_flow
from pipelines.spec.layout import Declaration, find_declarations
from pipelines.spec.listing import role_of
from pipelines.spec.resources import read_resource
from pipelines.spec.rules.flows import first_difference, flow_of
from pipelines.spec.schema.pipeline import Pipeline


@dataclass
class Survey:
    """Paths start at the project's root."""

    report: Report = field(default_factory=Report)  # why some flows could not be compared
    stale: dict[str, str] = field(default_factory=dict)  # each model, with the SQL that it should hold
    current: list[str] = field(default_factory=list)
    # No asset ties these flows to a model, so a model of the same name may be someone's own work.
    unused: list[str] = field(default_factory=list)


def survey_flows(folder: Path) -> Survey:
    tree, survey = read_folder(folder), Survey()
    if not (declarations := find_declarations(tree.files, Report())):
        raise FailedPrecondition(f"{folder} holds no project. Name a project's folder.")
    for finding in tree.findings:
        survey.report.error(finding.place, finding.rule, finding.message, finding.remedy)
    for declaration in declarations:
        flows = [path for path in declaration.folder if role_of(path) == "flow"]
        named = _named_flows(declaration, tree.files[declaration.path], survey.report) if flows else None
        if named is None:
            continue
        for flow in flows:
            path = f"pipelines/{declaration.name}/{flow}"
            if flow not in named:
                survey.unused.append(path)
            elif spec := read_flow(path, tree.files[path], survey.report):
                model, sql = model_of(path), generate_model(path, spec)
                if _holds(tree.files.get(model, b""), sql):
                    survey.current.append(model)
                else:
                    survey.stale[model] = sql
    return survey


def write_model(folder: Path, model: str, sql: str) -> None:
    try:
        (folder / model).parent.mkdir(exist_ok=True)
        (folder / model).write_bytes(sql.encode())
    except OSError as error:
        raise FailedPrecondition(f"Cannot write {model}: {error.strerror}. Check the folder.") from None


def _named_flows(declaration: Declaration, content: bytes, report: Report) -> set[str] | None:
    """None if the pipeline cannot be read. Its other mistakes are for `validate` to report."""
    mistakes = Report()
    pipeline = read_resource(declaration, content, mistakes)
    if isinstance(pipeline, Pipeline) and pipeline.spec:
        return set(map(flow_of, pipeline.spec.assets))
    for mistake in mistakes.findings:
        report.error(mistake.place, mistake.rule, mistake.message, mistake.remedy)
    return None


def _holds(content: bytes, sql: str) -> bool:
    try:
        return not first_difference(decode(content), sql)
    except NotText:
        return False
