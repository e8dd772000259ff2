"""A flow file, and the model that is generated from it."""

import posixpath
import re
from collections.abc import Sequence

from pipelines.spec.findings import Report
from pipelines.spec.layout import Declaration
from pipelines.spec.resources import read_resource
from pipelines.spec.schema.flow import Flow, FlowSpec

MODEL_DIFFERS = "model-differs"
FLOW_UNREADABLE = "flow-unreadable"

# It goes into the model as it is written, because each dialect quotes in its own way.
_VIEW_NAME = re.compile(r'[A-Za-z_][A-Za-z0-9_]*|"[^"\n]+"|`[^`\n]+`')


def model_of(flow_path: str) -> str:
    """The model's path, from the same folder as the flow's."""
    folder = posixpath.dirname(posixpath.dirname(flow_path))
    return posixpath.join(folder, "models", f"{_name_of(flow_path)}.sql")


def read_flow(path: str, content: bytes, report: Report) -> FlowSpec | None:
    """None once each mistake is reported. They share one rule, since any of them stops the comparison."""
    mistakes = Report()
    flow = read_resource(Declaration("Flow", _name_of(path), path), content, mistakes)
    spec = flow.spec if isinstance(flow, Flow) else None
    if spec and not mistakes.findings:
        _check_parts(spec, mistakes)
    for mistake in mistakes.findings:
        report.error(mistake.place, FLOW_UNREADABLE, mistake.message, mistake.remedy)
    return None if mistakes.findings else spec


def generate_model(path: str, spec: FlowSpec) -> str:
    """Committed models are compared with this text, so any change to it stops them compiling."""
    lines = [f"-- Generated from flows/{_name_of(path)}.yaml. Edit that, then run: headrace flows generate"]
    if spec.views:
        lines.append("WITH " + ",\n".join(f"{view.name} AS (\n{_bare(view.sql)}\n)" for view in spec.views))
    if len(spec.flows) == 1 and not spec.views:
        lines.append(_bare(spec.flows[0].sql))
    else:
        lines.append(union_of([flow.sql for flow in spec.flows]))
    return "\n".join(lines) + "\n"


def union_of(flows: Sequence[str]) -> str:
    """Each keeps its own WITH, ORDER BY and LIMIT. Nothing is indented, which would change a long string."""
    return "\nUNION ALL\n".join(
        f"SELECT * FROM (\n{_bare(sql)}\n) AS flow_{number}" for number, sql in enumerate(flows, 1)
    )


def _bare(sql: str) -> str:
    return re.sub(r"\r\n?", "\n", sql).strip().rstrip("; \t\n")  # line ends as a model is read


def _name_of(path: str) -> str:
    return posixpath.basename(path).removesuffix(".yaml")


def _check_parts(spec: FlowSpec, report: Report) -> None:
    if not spec.flows:
        report.error(spec.at("flows"), FLOW_UNREADABLE, "There are no flows.", "Give at least one.")
    taken = set()
    for view in spec.views:
        name = view.name.strip('"`').lower()
        if not _VIEW_NAME.fullmatch(view.name):
            remedy = "Use a letter, then letters, digits or underscores."
            report.error(view.at("name"), FLOW_UNREADABLE, f"'{view.name}' is not a view's name.", remedy)
        elif name in taken:
            report.error(view.at("name"), FLOW_UNREADABLE, f"Two views are named {name}.", "Rename one.")
        taken.add(name)
