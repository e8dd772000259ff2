"""An asset's flow, which must still generate its model."""

from itertools import zip_longest

from pipelines.spec.documents import Text
from pipelines.spec.flows import MODEL_DIFFERS, generate_model, model_of, read_flow
from pipelines.spec.listing import clean_path, role_of
from pipelines.spec.rules.scope import PipelineScope
from pipelines.spec.rules.statements import check_comments
from pipelines.spec.schema.asset import Asset

_REMEDY = "Make any change in the flow, then run `headrace flows generate`."


def flow_of(asset: Asset) -> str:
    """The path of the flow that its sqlFile is generated from. Empty unless it names such a pair."""
    path = clean_path(asset.flow or "")
    return path if role_of(path) == "flow" and clean_path(asset.sql_file or "") == model_of(path) else ""


def check_flow(asset: Asset, pipeline: PipelineScope) -> None:
    report = pipeline.report
    if not (path := flow_of(asset)):
        remedy = "Write flow: flows/<name>.yaml and sqlFile: models/<name>.sql, with the same name."
        report.error(asset.at("flow"), "flow-path", "The flow does not match the sqlFile.", remedy)
        return
    if pipeline.read_text(path, asset.at("flow")) is None:
        return
    place, model = pipeline.place_in(path), model_of(path)
    if not (spec := read_flow(place.file, pipeline.folder[path], report)):
        return
    for part in (*spec.views, *spec.flows):
        if isinstance(sql := part.block["sql"], Text):
            check_comments(sql, pipeline)
    if model not in pipeline.folder:
        report.error(place, MODEL_DIFFERS, f"{model} has not been generated from this flow.", _REMEDY)
        return
    written = pipeline.read_text(model, asset.at("sqlFile"))
    if written is not None and (line := first_difference(written, generate_model(path, spec))):
        message = f"{model} is not what this flow generates, from line {line} on."
        report.error(place, MODEL_DIFFERS, message, _REMEDY)


def first_difference(written: str, generated: str) -> int:
    """A line's number, or 0. Editors add and remove the last line break, so that does not count."""
    pairs = zip_longest(written.rstrip().split("\n"), generated.rstrip().split("\n"))
    return next((number for number, (ours, theirs) in enumerate(pairs, 1) if ours != theirs), 0)
