import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.utils import timezone
from rich.console import Console

from console import home_lock
from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.errors import FailedPrecondition, InvalidArgument, NotFound
from console.projects.models import Environment
from console.terminal import interrupt_on_signals
from pipelines import actions as sources
from pipelines.folders import current_project_folder
from pipelines.management.targets import add_target_arguments, require_applied, target_environment
from pipelines.queries import get_pipeline
from pipelines.tables.actions import reconcile
from runs import actions, embedded
from runs.management.reporting import Report
from runs.models import Run
from runs.states import RunStatus

_POLL_SECONDS = 0.05


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("pipeline", metavar="PIPELINE")
        parser.add_argument("-p", "--parameter", action="append", default=[], metavar="NAME=VALUE")
        parser.add_argument(
            "--asset", action="append", default=[], metavar="NAME", help="only this asset and what it needs"
        )
        parser.add_argument(
            "--json", action="store_true", help="print the API's Run; progress goes to standard error"
        )
        add_target_arguments(parser)

    def handle(self, *, pipeline: str, parameter: list[str], asset: list[str], **options: Any) -> None:
        interrupt_on_signals()
        values = _parameter_values(parameter)
        environment = _environment(options)
        if environment.follows_folder:
            require_applied(sources.sync(environment, actor=CLI, now=timezone.now()), self.stderr)
        get_pipeline(environment, pipeline)
        reconcile(environment)
        run, _ = actions.start_run(
            get_pipeline(environment, pipeline),
            parameters=values,
            assets=asset,
            actor=CLI,
            now=timezone.now(),
        )
        try:
            _see_through(Report(run, Console(stderr=options["json"])))
        finally:
            # A held run is printed too: its id is how a script finds it again.
            if options["json"]:
                self.print_as_json(run)
        if run.status != RunStatus.SUCCEEDED:
            sys.exit(1)

    def print_as_json(self, run: Run) -> None:
        # Imported here, so that a run without --json does not wait for protobuf to load.
        from console.api.printing import as_json
        from runs.rpc.describing import run_in_full

        self.stdout.write(as_json(run_in_full(run)))


def _see_through(report: Report) -> None:
    run = report.run
    with ExitStack() as execution, report.live_line:
        try:
            report.say(f"Started {run} in {run.environment} at {run.commit[:8]}.")
            _follow(report, execution)
        except KeyboardInterrupt:
            report.say("Cancelling. Another Ctrl-C leaves without waiting.")
            actions.cancel_run(run, reason="Interrupted on the command line", actor=CLI, now=timezone.now())
            _follow(report, execution)
    report.conclude()


def _follow(report: Report, execution: ExitStack) -> None:
    run = report.run
    report.update()
    while not run.is_finished:
        # Tried every time round: the process that was executing may have gone.
        if settings.IS_EMBEDDED and not home_lock.is_ours() and home_lock.take():
            execution.enter_context(embedded.executing_only(run))
        if home_lock.is_ours() and run.status == RunStatus.HELD:
            raise FailedPrecondition(
                f"{run} is held. It goes on under `headrace up` once the hold is released, "
                f"or expires at {run.wait['expires_at'][:19]}Z."
            )
        time.sleep(_POLL_SECONDS)
        report.update()


def _environment(options: Mapping[str, Any]) -> Environment:
    if options["project"] or options["environment"] not in ("", sources.FOLDER_ENVIRONMENT):
        return target_environment(options)
    folder = current_project_folder()
    if not any(folder.glob("pipelines/*/pipeline.y*ml")) and not any(folder.glob("pipeline.y*ml")):
        raise NotFound(
            f"{folder} has no pipelines/NAME/pipeline.yaml. Go to a project's folder, or use --project."
        )
    return sources.follow_folder(folder, actor=CLI)


def _parameter_values(pairs: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InvalidArgument("Give each parameter as -p NAME=VALUE.")
        if name in values:
            raise InvalidArgument(f"Parameter {name} is given twice. Give it once.")
        values[name] = value
    return values
