from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.terminal import interrupt_on_signals
from pipelines import actions as sources
from pipelines.management.targets import add_target_arguments, require_applied, target_or_this_folder
from pipelines.queries import get_pipeline
from pipelines.tables.actions import reconcile
from runs import actions
from runs.embedded import require_own_database
from runs.management.chaining import run_chain
from runs.management.chains import chain_to
from runs.management.following import see_through
from runs.management.parameters import parameter_values as _parameter_values


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("pipeline", metavar="PIPELINE")
        parser.add_argument("-p", "--parameter", action="append", default=[], metavar="NAME=VALUE")
        parser.add_argument("--partition", default="", metavar="KEY", help="default: the last complete one")
        parser.add_argument(
            "--asset", action="append", default=[], metavar="NAME", help="only this asset and what it needs"
        )
        parser.add_argument(
            "--recursive", action="store_true", help="first run the pipelines that write what it reads"
        )
        parser.add_argument(
            "--json",
            action="store_true",
            help="print the API's Run, or with --recursive a list of them; progress goes to standard error",
        )
        add_target_arguments(parser)

    def handle(self, *, pipeline: str, parameter: list[str], asset: list[str], **options: Any) -> None:
        interrupt_on_signals()
        require_own_database()
        values = _parameter_values(parameter)
        environment = target_or_this_folder(options)
        others = environment.project.environments.exclude(pk=environment.pk).values_list("name", flat=True)
        if others and not options["project"] and not options["environment"]:
            self.stderr.write(
                f"Using {environment}, whose tables are its own. --environment chooses {', '.join(others)}."
            )
        if environment.follows_folder:
            require_applied(sources.sync(environment, actor=CLI, now=timezone.now()), self.stderr)
        get_pipeline(environment, pipeline)
        reconcile(environment)
        json_to = self.stdout if options["json"] else None
        if options["recursive"]:
            chain = chain_to(
                get_pipeline(environment, pipeline),
                parameters=values,
                assets=asset,
                partition_key=options["partition"],
                now=timezone.now(),
            )
            run_chain(chain, json_to=json_to)
            return
        run, _ = actions.start_run(
            get_pipeline(environment, pipeline),
            parameters=values,
            assets=asset,
            partition_key=options["partition"],
            actor=CLI,
            now=timezone.now(),
        )
        see_through(run, json_to=json_to)
