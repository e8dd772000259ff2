"""A builder's pipeline as files of a project: an asset, a flow and a model for each view that is kept."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from console.errors import Refusal
from pipelines.builder import sinks, sources
from pipelines.builder.declarations import Definition, LakeTable, Source
from pipelines.builder.errors import InvalidPipeline, PipelineError, blaming
from pipelines.builder.flows import Flows, Relation, is_read_in_place, table_type
from pipelines.builder.incremental.stages import Tick
from pipelines.builder.session import Session
from pipelines.builder.terms import OnViolation
from pipelines.builder.validation import binding_errors, declaration_errors, no_columns, ordered_views
from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.scaffolding import NewAsset, NewResource, Scaffold, scaffold
from pipelines.spec.findings import Report
from pipelines.spec.flows import generate_model, model_of, read_flow
from pipelines.spec.plans import Column


def write_project(definition: Definition, folder: Path, layer: str, replaces: bool) -> Path:
    subject, own_folder = f"pipeline {definition.name}", folder / "pipelines" / definition.name
    updates = {source.name: source.updates for source in definition.sources}
    if errors := declaration_errors(definition) or list(binding_errors(definition, updates)):
        raise InvalidPipeline(errors)
    if own_folder.exists() and not replaces:
        raise PipelineError(subject, f"{own_folder} exists.", "Pass replace=True, or choose another name.")
    tables = _tables_of(definition, layer)
    with closing(Session()) as session, blaming(subject, "Choose a folder that can be written."):
        files: dict[str, str | bytes] = dict(_load(session, definition))
        assets = list(_assets(session, definition, tables))
        flows = Flows(definition, {name: _relation(session, name, each[0]) for name, each in tables.items()})
        for name in tables:
            files |= _flow_files(name, flows.spec_of(name))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _scaffold(definition, folder, assets, files).write()
        except Refusal as refusal:
            raise PipelineError(subject, refusal.message) from None
    for sink in definition.sinks:
        if not isinstance(sink.target, LakeTable | list):
            message = f"The {sink.subject} is not written. Its rows go to the table {tables[sink.view][0]}."
            warnings.warn(message, stacklevel=3)
    return own_folder


def _tables_of(definition: Definition, layer: str) -> dict[str, list[str]]:
    """Each source or view that becomes an asset, with the tables that it is written to."""
    subject = f"pipeline {definition.name}"
    kept = {view.name for view in definition.views if view.materialized}
    kept |= {sink.view for sink in definition.sinks}
    kept |= {each.view for each in definition.expectations if each.on_violation == OnViolation.FAIL}
    if not kept:
        raise PipelineError(subject, "Nothing in it would become a table.", "Add a materialized view.")
    named = [(sink.view, sink.target.name) for sink in definition.sinks if isinstance(sink.target, LakeTable)]
    tables = {
        name: [table for view, table in named if view == name] or [f"{layer}.{name}"]
        for name in definition.names
        if name in kept
    }
    taken = {each.initial.name for each in definition.sources if isinstance(each.initial, LakeTable)}
    for name, table in ((view, each) for view, written in tables.items() for each in written):
        if table in taken:
            message = f"It would be written to {table}, which is a source or another view's table."
            raise PipelineError(f"view {name}", message, "Rename it, or give another layer.")
        taken.add(table)
    return tables


def _load(session: Session, definition: Definition) -> Iterator[tuple[str, bytes]]:
    """Gives the session every source and view. Yields each source whose rows the project must carry."""
    for source in definition.sources:
        with blaming(f"source {source.name}", sources.REMEDY):
            _load_source(session, source)
            if not is_read_in_place(source):
                sinks.write_file(session, session.outward(source.name), copy := session.scratch / "a.parquet")
                yield f"files/{source.name}.parquet", copy.read_bytes()
    for view in ordered_views(definition):
        session.run(f"CREATE VIEW {identifier(view.name)} AS {view.sql}")


def _load_source(session: Session, source: Source) -> None:
    if source.stream is not None:
        message = "An iterator cannot be written to a project."
        raise PipelineError(f"source {source.name}", message, "Give a list, a file or a LakeTable.")
    with session.transaction():
        table = sources.SourceTable.load(
            session, source, source.updates, with_rows=not is_read_in_place(source)
        )
        if not table:
            raise no_columns(source)
        table.take(Tick(session, 1), sources.weighted_batches(source.updates))
    session.run(f"CREATE VIEW {identifier(source.name)} AS {table.now}")


def _relation(session: Session, name: str, table: str) -> Relation:
    return Relation(table, session.describe(f"FROM {identifier(name)}"))


def _assets(session: Session, definition: Definition, tables: Mapping[str, list[str]]) -> Iterator[NewAsset]:
    snapshot = {"materialization": "snapshot"}
    for name, (first, *others) in tables.items():
        relation = _relation(session, name, first)
        columns = [
            Column(name=column, type=str(table_type(name, column, kind)))
            for column, kind in relation.types.items()
        ]
        body: dict[str, object] = {"sqlFile": f"models/{name}.sql", "flow": f"flows/{name}.yaml", **snapshot}
        if failing := definition.expectations_of(name, OnViolation.FAIL):
            body["checks"] = [
                {"type": "expression", "name": each.name, "sql": each.condition} for each in failing
            ]
        yield NewAsset(first, columns, body)
        for table in others:
            yield NewAsset(table, columns, {"sql": relation.as_stored, **snapshot})


def _flow_files(name: str, spec: Mapping[str, object]) -> dict[str, str]:
    path, text, report = f"flows/{name}.yaml", NewResource("Flow", name, spec).text, Report()
    # From the file's text, as the compiler will.
    if not (flow := read_flow(path, text.encode(), report)):
        raise PipelineError(f"view {name}", report.findings[0].message, report.findings[0].remedy)
    return {path: text, model_of(path): generate_model(path, flow)}


def _scaffold(
    definition: Definition, folder: Path, assets: list[NewAsset], files: Mapping[str, str | bytes]
) -> Scaffold:
    formats = {sink.target.format for sink in definition.sinks if isinstance(sink.target, LakeTable)}
    if len(formats) > 1:
        message = f"Its sinks are {' and '.join(sorted(formats))}, and a project's pipeline has one format."
        raise PipelineError(f"pipeline {definition.name}", message, "Give them the same.")
    made = scaffold(folder, definition.name, assets, format=min(formats, default="iceberg"))
    own, has_layers = f"pipelines/{definition.name}/", any(folder.glob("layers/*.yaml"))
    # A Table that exists may hold access rules, so it is never replaced.
    declarations = {
        path: text
        for path, text in made.files.items()
        if path.startswith(own) or (has_layers and not (folder / path).exists())
    }
    beside = {own + path: content for path, content in files.items()}
    return replace(made, files=declarations | beside, replaces=True)
