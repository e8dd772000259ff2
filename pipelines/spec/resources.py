"""Reading one declaration's file into its kind's shape."""

from pipelines.spec.documents import Block, Items, load_document
from pipelines.spec.findings import Report
from pipelines.spec.layout import Declaration
from pipelines.spec.schema.case import Case
from pipelines.spec.schema.catalog import Layer, Table
from pipelines.spec.schema.common import API_VERSION, Resource
from pipelines.spec.schema.flow import Flow
from pipelines.spec.schema.pipeline import Pipeline
from pipelines.spec.schema.surroundings import Connection, Environment, StorageRule, Volume

MAX_ASSETS = 1000

KINDS: dict[str, type[Resource]] = {
    kind.__name__: kind for kind in (Pipeline, Table, Layer, Volume, Connection, StorageRule, Environment)
}
# A test case and a flow are read like those, but are no part of the plan.
SHAPES: dict[str, type[Resource]] = {**KINDS, "Case": Case, "Flow": Flow}


def read_resource(declaration: Declaration, content: bytes, report: Report) -> Resource | None:
    """None when too little of the file makes sense for its rules to be checked."""
    document = load_document(declaration.path, content, report)
    if document is None or not _is_of_kind(declaration, document, report) or _is_too_long(document, report):
        return None
    resource = SHAPES[declaration.kind].from_block(document, report)
    if resource.api_version != API_VERSION:
        written = f"is '{resource.api_version}'" if resource.api_version else "is missing"
        place = resource.at("apiVersion")
        report.error(place, "unsupported-api-version", f"apiVersion {written}.", f"Write {API_VERSION}.")
    name = declaration.name.rpartition(".")[2]
    if resource.metadata and resource.metadata.name not in ("", name):
        report.error(
            resource.metadata.at("name"),
            "name-mismatch",
            f"The name is '{resource.metadata.name}', but the file's path makes it {name}.",
            f"Write name: {name}, or move the file.",
        )
    return resource


def _is_of_kind(declaration: Declaration, document: Block, report: Report) -> bool:
    kind = document.get("kind")
    if kind != declaration.kind:
        written = f"is '{kind}'" if isinstance(kind, str) else "is missing"
        report.error(
            document.places.get("kind", document.place),
            "kind-mismatch",
            f"kind {written}, and a file at this path declares a {declaration.kind}.",
            f"Write kind: {declaration.kind}, or move the file.",
        )
    # Every key of another kind's file would be reported, and all for this one mistake.
    return kind == declaration.kind or not (isinstance(kind, str) and kind in SHAPES)


def _is_too_long(document: Block, report: Report) -> bool:
    spec = document.get("spec")
    if not isinstance(spec, Block) or not isinstance(assets := spec.get("assets"), Items):
        return False
    if len(assets) > MAX_ASSETS:
        message = f"There are {len(assets):,} assets, and a pipeline may have {MAX_ASSETS:,}."
        report.error(spec.places["assets"], "too-many-assets", message, "Split it into several pipelines.")
    return len(assets) > MAX_ASSETS
