import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from console import home
from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.errors import FailedPrecondition, InvalidArgument
from console.projects.models import Environment
from console.projects.queries import visible_environments
from console.terminal import printable
from pipelines import actions as sources
from pipelines.folders import current_project_folder
from pipelines.lakes import lake_of
from pipelines.management.targets import environments_here, require_applied, target_environment
from pipelines.tables.actions import reconcile
from pipelines.tables.printing import write_table
from runs.streams import actions, hosting, queries, sinks, tending
from runs.streams.management.arguments import add_verbs, definition_of, given_flags
from runs.streams.models import Stream

Options = Mapping[str, Any]
_HEADINGS = (
    "name",
    "status",
    "lag",
    "watermark",
    "wm held by",
    "late",
    "malformed",
    "rows in",
    "rows out",
    "rows/s",
)


class Command(HeadraceCommand):
    needs_home = False  # a replay that prints its rows does not

    def add_arguments(self, parser: CommandParser) -> None:
        add_verbs(parser)

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb != "replay":
            home.prepare()
        with hosting.as_refusals():
            getattr(self, verb)(options)

    def create(self, options: Options) -> None:
        definition = definition_of(options["name"], options)
        environment = self._environment(options, writes_table=bool(definition.table))
        stream = actions.create_stream(environment, definition, actor=CLI, now=timezone.now())
        self.say(f"Created {stream} in {environment}. Start it with `headrace stream start {stream}`.")

    def start(self, options: Options) -> None:
        stream = _fresh(_named(options))
        actions.start_stream(stream, actor=CLI, now=timezone.now())
        stream = _fresh(stream, may_start=True)
        if stream.host != hosting.this_host():
            self.say(f"The worker on {stream.host} will start {stream}.")
        elif stream.wait:
            raise FailedPrecondition(
                f"{stream} is held. {stream.wait['reason']}\n"
                "A worker, or `headrace up`, starts it once that ends."
            )
        elif stream.is_running:
            self.say(f"{stream} is running, as process {stream.pid}.")
        else:
            actions.stop_stream(stream, actor=CLI, now=timezone.now())
            raise FailedPrecondition(f"{stream} did not start. {stream.error}")

    def stop(self, options: Options) -> None:
        stream = _fresh(_named(options))
        actions.stop_stream(stream, actor=CLI, now=timezone.now())
        if stream.host != hosting.this_host():
            self.say(f"The worker on {stream.host} will stop {stream}.")
        elif (after := _fresh(stream)).is_running:
            raise FailedPrecondition(after.error)
        else:
            self.say(f"{stream} has stopped." if stream.is_running else f"{stream} was not running.")

    def delete(self, options: Options) -> None:
        actions.delete_stream(_named(options), abandon=options["abandon"], actor=CLI)
        self.say(f"Deleted {options['name']}.")

    def list(self, options: Options) -> None:
        found = queries.visible_streams(CLI)
        if options["project"] or options["environment"]:
            found = found.filter(environment=target_environment(options))
        streams = [_fresh(stream) for stream in found]
        if options["json"]:
            self.say(json.dumps([_described(stream) for stream in streams], indent=2))
            return
        write_table(_HEADINGS, [_row(stream) for stream in streams], sys.stdout)
        for stream in streams:
            if remarks := queries.remarks_on(stream, timezone.now()):
                self.say(printable(f"{stream}: {' '.join(remarks)}"))

    def logs(self, options: Options) -> None:
        stream, count = _named(options), max(options["lines"], 0)
        process = hosting.process_of(stream.name)
        if stream.host != hosting.this_host():
            if options["malformed"] or options["follow"]:
                raise FailedPrecondition(f"Those files are on {stream.host}. Run this command there.")
            self.stderr.write(f"These are the lines last reported. The whole log is on {stream.host}.")
            lines = iter(stream.log.split("\n")[-count:] if count else ())
        else:
            journal = process.folder.set_aside if options["malformed"] else process.folder.log
            lines = journal.follow(count, lambda: True) if options["follow"] else iter(journal.tail(count))
        for line in lines:
            self.say(printable(line.rstrip("\n")))

    def replay(self, options: Options) -> None:
        from pipelines.plane.streams.replay import replay  # slow to import

        if options["source"]:
            definition = definition_of("replay", options)
        elif given_flags(options) or len(options["sql"].split()) > 1:
            raise InvalidArgument("Give SQL together with --from, or the name of a stream with no flags.")
        else:
            home.prepare()
            definition = replace(_named({**options, "name": options["sql"]}).definition, sink="")
        lake, format = None, "iceberg"
        if definition.table:
            home.prepare()
            environment = self._environment(options, writes_table=True)
            tending.refuse_if_held(environment, timezone.now())
            lake, format = lake_of(environment), sinks.writable_format(environment, definition.table)
        progress = replay(
            definition,
            on_row=lambda row: self.stdout.write(printable(row)),
            on_log=lambda line: self.stderr.write(printable(line), style_func=str),
            lake=lake,
            format=format,
        )
        self.stderr.write(
            f"Read {progress.rows_in:,} messages and gave {progress.rows_out:,} rows. "
            f"Late: {progress.late_rows:,}. Malformed: {progress.malformed_rows:,}.",
            style_func=str,
        )
        if progress.absent_fields:
            self.stderr.write(printable(queries.remark_on_absent(progress)), style_func=str)

    def _environment(self, options: Options, *, writes_table: bool) -> Environment:
        """A folder that nothing follows yet becomes a project, as it does for `run`."""
        if (
            options["project"]
            or options["environment"] not in ("", sources.FOLDER_ENVIRONMENT)
            or environments_here(options)
        ):
            environment = target_environment(options)
        else:
            folder, known = current_project_folder(), visible_environments(CLI)[:2]
            is_guest = len(known) == 1 and not _declares_anything(folder)
            environment = known[0] if is_guest else sources.follow_folder(folder, actor=CLI)
        if writes_table and environment.follows_folder and _declares_anything(Path(environment.source)):
            require_applied(sources.sync(environment, actor=CLI, now=timezone.now()), self.stderr)
            reconcile(environment)
        return environment


def _declares_anything(folder: Path) -> bool:
    """A stream needs no pipeline, though a sync would refuse a project that is empty."""
    return any((folder / name).is_dir() for name in ("pipelines", "tables"))


def _named(options: Options) -> Stream:
    is_narrowed = options["project"] or options["environment"]
    return queries.get_stream(CLI, options["name"], target_environment(options) if is_narrowed else None)


def _fresh(stream: Stream, *, may_start: bool = False) -> Stream:
    """On the stream's own host, a command need not wait for a worker, and there may be none."""
    if stream.host == hosting.this_host():
        tending.tend(stream.name, may_start=may_start)
    return queries.get_stream(CLI, stream.name)


def _row(stream: Stream) -> tuple[object, ...]:
    progress = stream.progress
    return (
        stream.name,
        stream.status,
        "-" if progress.lag is None else progress.lag,
        f"{progress.watermark:%Y-%m-%d %H:%M:%S}" if progress.watermark else "-",
        "-" if progress.held_by is None else f"partition {progress.held_by}",
        progress.late_rows,
        progress.malformed_rows,
        progress.rows_in,
        progress.rows_out,
        round(progress.rows_per_second) if stream.is_running else "-",
    )


def _described(stream: Stream) -> dict[str, Any]:
    return {
        **stream.stored_definition,
        **stream.progress.to_json(),
        "environment": str(stream.environment),
        "host": stream.host,
        "status": stream.status,
        "pid": stream.pid,
        "error": stream.error,
        "hold": stream.wait["reason"] if stream.wait else "",
    }
