"""What is wrong with a pipeline, found before any row is computed."""

import glob
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from pathlib import Path

from pipelines.builder import gates, sinks, sources
from pipelines.builder.declarations import Definition, LakeTable, Query, Source, Update, View
from pipelines.builder.errors import PipelineError, ValidationError, blaming
from pipelines.builder.session import Session
from pipelines.builder.terms import Expectation, PipelineMode
from pipelines.plane.engines.duckdb.rewriting import as_subquery
from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.fitting import refuse_repeated_names
from pipelines.spec.conditions import as_statement, refuse_unless_one_value
from pipelines.spec.graph import find_cycles
from pipelines.spec.guard import StatementRefused, inspect_statement
from pipelines.spec.suggestions import did_you_mean

_NAME = re.compile(r"[a-z][a-z0-9_]{0,62}")
_FILE_REMEDY = "Add the file with source(name, path), and select from that name."
# The guard's own are written for a project's folder.
_REMEDIES = {
    **dict.fromkeys(("sql-file-path", "sql-file-as-table"), _FILE_REMEDY),
    "sql-placeholder": "Put the value in a source, and join it.",
}

Errors = Iterator[ValidationError]


def declaration_errors(definition: Definition) -> list[ValidationError]:
    """Those that need no engine."""
    errors = [*_name_errors(definition), *sinks.target_errors(definition)]
    for source in definition.sources:
        errors += _source_errors(source, definition)
    for view in definition.views:
        for sql in view.flows:
            errors += _sql_errors(f"view {view.name}", sql, definition.names)
    for expectation in definition.expectations:
        errors += _expectation_errors(expectation, definition)
    for cycle in () if errors else find_cycles({view.name: reads_of(view) for view in definition.views}):
        message = f"These views read each other: {' → '.join(cycle)}."
        errors.append(ValidationError(f"view {cycle[0]}", message, "Remove the read that closes the loop."))
    return errors


def binding_errors(definition: Definition, waiting: Mapping[str, Sequence[Update]]) -> Errors:
    """Unknown columns and wrong types, in whatever reads only sources whose columns are known by now."""
    session = Session()
    bound: set[str] = set()
    parts: list[Source | View] = [*definition.sources, *ordered_views(definition)]
    for each in parts:
        try:
            if isinstance(each, Source):
                select = _empty_source(session, each, waiting.get(each.name, ()))
            elif select := each.sql if bound.issuperset(reads_of(each)) else "":
                bind_view(session, definition, each)
        except PipelineError as error:
            yield from error.errors
            continue
        if select:
            session.run(f"CREATE VIEW {identifier(each.name)} AS {select}")
            bound.add(each.name)
    session.close()


def bind_view(session: Session, definition: Definition, view: View) -> None:
    with blaming(f"view {view.name}", "Correct its SQL."):
        for sql in view.flows:
            refuse_repeated_names([name for name, *_ in session.run(f"DESCRIBE {as_subquery(sql)}")])
        _refuse_unlike_flows(view, [list(session.describe(as_subquery(sql))) for sql in view.flows])
        session.describe(view.sql)
    for expectation in definition.expectations:
        if expectation.view == view.name:
            with blaming(_subject_of(expectation), "Write a condition on the columns of one row."):
                session.describe(gates.marked(view.sql, gates.marks_of([expectation])))


def reads_of(view: View) -> list[str]:
    return [table.name for table in inspect_statement(view.sql).tables]


def ordered_views(definition: Definition) -> list[View]:
    views = {view.name: view for view in definition.views}
    order = TopologicalSorter({name: reads_of(view) for name, view in views.items()}).static_order()
    return [views[name] for name in order if name in views]


def statements_of(definition: Definition) -> Iterator[str]:
    yield from (source.initial.sql for source in definition.sources if isinstance(source.initial, Query))
    yield from (view.sql for view in definition.views)
    yield from (as_statement(expectation.condition) for expectation in definition.expectations)


def no_columns(source: Source) -> PipelineError:
    message = "It has no row yet, so its columns are not known."
    return PipelineError(f"source {source.name}", message, "Feed it a row, or give it columns={name: type}.")


def _empty_source(session: Session, source: Source, waiting: Sequence[Update]) -> str:
    with blaming(f"source {source.name}", sources.REMEDY):
        table = sources.SourceTable.load(session, source, waiting, with_rows=False)
    return table.now if table else ""


def _refuse_unlike_flows(view: View, names: list[list[str]]) -> None:
    """UNION ALL goes by position, and would silently swap columns that are listed in another order."""
    first = [name.lower() for name in names[0]]
    for number, other in enumerate(names, 1):
        is_moved = (
            name.lower() in first and first.index(name.lower()) != at for at, name in enumerate(other)
        )
        if len(other) != len(first) or any(is_moved):
            message = f"Flow {number} gives {', '.join(other)}, and the first gives {', '.join(names[0])}."
            raise PipelineError(f"view {view.name}", message, "List the same columns in the same order.")


def _name_errors(definition: Definition) -> Errors:
    pipeline = f"pipeline {definition.name}"
    if not definition.names:
        yield ValidationError(pipeline, "It has no source and no view.", "Add one.")
    for name, count in Counter(definition.names).items():
        if not _NAME.fullmatch(name):
            remedy = "Use a letter, then up to 62 letters, digits or underscores."
            yield ValidationError(pipeline, f"{name!r} is not a name for a source or a view.", remedy)
        if count > 1:
            remedy = "Rename one, or add to a view with flow()."
            yield ValidationError(pipeline, f"{count} sources or views are named {name}.", remedy)


def _source_errors(source: Source, definition: Definition) -> Errors:
    subject, initial = f"source {source.name}", source.initial
    if source.mode == PipelineMode.IVM != definition.mode:
        message = f"It holds changes, which the mode {definition.mode} cannot apply."
        yield ValidationError(subject, message, "Remove mode(), so that ivm is inferred.")
    if isinstance(initial, Query):
        yield from _sql_errors(subject, initial.sql, ())
    elif isinstance(initial, LakeTable):
        yield from sinks.table_errors(subject, initial)
    elif isinstance(initial, Path) and initial.suffix.lower() not in sources.READERS:
        remedy = f"Give a file that ends in one of {', '.join(sources.READERS)}, or a SELECT."
        yield ValidationError(subject, f"{initial} is of no known format.", remedy)
    elif isinstance(initial, Path) and not initial.is_file() and not glob.glob(str(initial), recursive=True):  # noqa: PTH207
        yield ValidationError(subject, f"There is no file {initial}.", "Check the path.")


def _sql_errors(subject: str, sql: str, known: Sequence[str]) -> Errors:
    try:
        statement = inspect_statement(sql)
    except StatementRefused as refusal:
        message = "SQL here cannot read a file." if refusal.rule == "sql-file-path" else refusal.message
        yield ValidationError(
            f"{subject}, line {refusal.line}", message, _REMEDIES.get(refusal.rule, refusal.remedy)
        )
        return
    for table in statement.tables:
        if table.name not in known:
            remedy = f"{did_you_mean(table.name, known)}Add it with source() or view()."
            message = (
                f"There is no source or view {table.name}." if known else f"It cannot read {table.name}."
            )
            yield ValidationError(
                f"{subject}, line {table.line}", message, remedy if known else "Read it in a view."
            )
    if statement.files:
        yield ValidationError(subject, "SQL here cannot read a file.", _FILE_REMEDY)
    if statement.variables:
        yield ValidationError(subject, "Nothing here sets a variable.", _REMEDIES["sql-placeholder"])


def _expectation_errors(expectation: Expectation, definition: Definition) -> Errors:
    subject, views = _subject_of(expectation), [view.name for view in definition.views]
    if expectation.view not in views:
        remedy = f"{did_you_mean(expectation.view, views)}To judge a source, select from it in a view."
        yield ValidationError(subject, f"There is no view {expectation.view}.", remedy)
    if not expectation.name or [*map(_subject_of, definition.expectations)].count(subject) > 1:
        yield ValidationError(subject, "Its name is empty or taken.", "Give each of a view's its own.")
    errors = list(_sql_errors(subject, as_statement(expectation.condition), ()))
    yield from errors
    try:
        if not errors:
            refuse_unless_one_value(expectation.condition, "duckdb")
    except StatementRefused as refusal:
        yield ValidationError(subject, refusal.message, refusal.remedy)


def _subject_of(expectation: Expectation) -> str:
    return f"expectation {expectation.name} of {expectation.view}"
