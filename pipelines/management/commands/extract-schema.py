import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from console.commands import HeadraceCommand
from console.errors import FailedPrecondition, InvalidArgument, NotFound
from console.terminal import printable
from pipelines.folders import current_project_folder, read_folder
from pipelines.plane.connections import Connection
from pipelines.plane.failures import TaskFailed
from pipelines.plane.locations import locate_connection
from pipelines.plane.orders import Site
from pipelines.plane.stopping import StopSignal
from pipelines.plane.transfers.databases import open_database
from pipelines.plane.transfers.databases.contract import SourceTable
from pipelines.plane.transfers.surveying import Survey, survey
from pipelines.scaffolding import NewAsset, level_from, scaffold
from pipelines.spec.addresses import BadAddress, secret_variable
from pipelines.spec.compiler import compile_surroundings_alone
from pipelines.spec.names import RESERVED_SCHEMAS
from pipelines.spec.source_sql import spelled_table
from pipelines.spec.suggestions import did_you_mean


class Command(HeadraceCommand):
    needs_home = False

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("connection", metavar="CONNECTION", help="the name of one under connections/")
        add("--table", action="append", default=[], metavar="PATTERN", help="such as 'sales.*'; default: all")
        add("--exclude", action="append", default=[], metavar="PATTERN", help="tables to leave out")
        add("--cursor", action="append", default=[], metavar="COLUMN", help="for the tables that have it")
        add("--into", default="", metavar="LAYER[.SCHEMA]", help="default: bronze.CONNECTION")
        add("--pipeline", default="", metavar="NAME", help="default: extract-CONNECTION")
        add(
            "--environment", default="dev", metavar="NAME", help="whose variables the url reads; default: dev"
        )
        add("--print", action="store_true", help="print the declarations, and write nothing")

    def handle(self, *, connection: str, **options: Any) -> None:
        folder = current_project_folder()
        try:
            with open_database(
                _declared(connection, folder, options["environment"]), StopSignal()
            ) as database:
                tables = _chosen(database.tables(), options["table"], options["exclude"])
                surveys = [survey(database, table) for table in tables]
        except TaskFailed as failure:
            raise FailedPrecondition(printable(failure.message)) from None
        present = {column.name.lower() for each in surveys for column in each.columns}
        for cursor in options["cursor"]:
            if cursor.lower() not in present:
                raise InvalidArgument(
                    f"No table has a column {cursor}. {did_you_mean(cursor, present)}".strip()
                )
        schema = level_from(connection) + "_db" * (connection in RESERVED_SCHEMAS)
        names = _names_for(tables, options["into"] or f"bronze.{schema}")
        assets = [
            NewAsset(name, found.columns, _body(connection, table, found, options["cursor"]))
            for name, table, found in zip(names, tables, surveys, strict=True)
        ]
        made = scaffold(folder, options["pipeline"] or f"extract-{connection}"[:63], assets)
        self.stdout.write(made.printed() if options["print"] else "\n".join(made.write()))
        for name, found in zip(names, surveys, strict=True):
            for column in found.kept_as_text:
                note = f"{name}: {column} is a string, as it has values that its own type here cannot hold."
                self.stderr.write(printable(note), style_func=str)


def _declared(name: str, folder: Path, environment: str) -> Connection:
    declared, _, is_valid = compile_surroundings_alone(read_folder(folder).files)
    if not is_valid:
        raise FailedPrecondition("A volume, connection or environment has errors. See `headrace validate`.")
    if (plan := declared.connections.get(name)) is None:
        guess = did_you_mean(name, declared.connections)
        raise NotFound(f"The project has no Connection {name}. {guess}Declare it in connections/{name}.yaml.")
    if plan.type == "http":
        raise InvalidArgument(f"{name} is not a database. Name one of the type postgres, mysql or sqlite.")
    variable = secret_variable(plan.secret_ref)
    if plan.secret_ref and not os.getenv(variable):
        raise FailedPrecondition(f"The connection {name} needs the secret {plan.secret_ref}. Set {variable}.")
    try:
        url = locate_connection(plan, declared, Site(environment=environment, project_folder=str(folder)))
    except BadAddress as problem:
        raise FailedPrecondition(f"The connection {name} cannot be used. {problem}") from None
    return Connection(name, plan.type, url, os.environ[variable] if plan.secret_ref else None)


def _chosen(
    tables: Sequence[SourceTable], wanted: Sequence[str], unwanted: Sequence[str]
) -> list[SourceTable]:
    def matches(table: SourceTable, pattern: str) -> bool:
        names = (table.levels[-1].lower(), ".".join(table.levels).lower())
        return any(name == pattern.lower() or fnmatchcase(name, pattern.lower()) for name in names)

    for pattern in (*wanted, *unwanted):
        if not any(matches(table, pattern) for table in tables):
            known = ", ".join(".".join(table.levels) for table in tables[:20]) or "none"
            raise NotFound(printable(f"No table matches {pattern}. Those that can be read include: {known}."))
    chosen = [
        table
        for table in tables
        if any(matches(table, each) for each in wanted or "*")
        and not any(matches(table, each) for each in unwanted)
    ]
    if not chosen:
        raise NotFound("There is no table to extract. Check the database in the url, and its user's grants.")
    return chosen


def _names_for(tables: Sequence[SourceTable], place: str) -> list[str]:
    short = [level_from(table.levels[-1]) for table in tables]
    names: list[str] = []
    for table, name in zip(tables, short, strict=True):
        name = stem = level_from("_".join(table.levels)) if short.count(name) > 1 else name
        number = 1
        while name in names:
            number += 1
            name = f"{stem[:58]}_{number}"
        names.append(name)
    return [f"{place}.{name}" for name in names]


def _body(connection: str, table: SourceTable, found: Survey, cursors: Sequence[str]) -> dict[str, Any]:
    """Read whole, a snapshot also follows deletions. So only a cursor makes a merge worth having."""
    extract = {"connection": connection, "table": spelled_table(*table.levels)}
    columns = {column.name.lower(): column for column in found.columns}
    cursor = next((columns[name.lower()].name for name in cursors if name.lower() in columns), "")
    can_key = all("<" not in columns[name.lower()].type for name in table.primary_key)
    if cursor and table.primary_key and can_key:
        return {
            "materialization": "merge",
            "uniqueKey": list(table.primary_key),
            "extract": extract | {"cursor": cursor},
        }
    return {"materialization": "snapshot", "extract": extract}
