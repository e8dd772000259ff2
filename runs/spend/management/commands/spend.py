import json
import sys
from collections.abc import Mapping
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from console.accounts.actors import CLI
from console.api.printing import as_json
from console.commands import HeadraceCommand
from pipelines.management.targets import add_target_arguments, target_environment
from pipelines.queries import declared_pipelines
from pipelines.tables.printing import write_table
from runs.spend.actions import set_rates
from runs.spend.messages import spend_message
from runs.spend.months import Month, spend_of
from runs.spend.rates import DEFAULT_RATES, current_rates, dollars, plain


class Command(HeadraceCommand):
    help = "Show estimated spend against each budget, and set the engines' rates."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        listing = verbs.add_parser("list", help="each pipeline's estimated spend in this UTC month")
        listing.add_argument("--json", action="store_true", help="print an array of the API's PipelineSpend")
        add_target_arguments(listing)
        rates = verbs.add_parser("rates", help="show each engine's rate")
        rates.add_argument("--json", action="store_true", help="print an object, by engine")
        setting = verbs.add_parser(
            "set-rate",
            help="set an engine's rate",
            description="The rate applies to every project, and to the whole month so far.",
        )
        setting.add_argument("engine", metavar="ENGINE", help=" or ".join(DEFAULT_RATES))
        setting.add_argument("usd", metavar="USD", help="dollars for one core for one hour")

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "list":
            self.list_pipelines(options)
            return
        if verb == "set-rate":
            set_rates({options["engine"]: options["usd"]}, actor=CLI, now=timezone.now())
        rates = {engine: plain(rate) for engine, rate in current_rates().items()}
        if options.get("json"):
            self.stdout.write(json.dumps(rates))
        else:
            write_table(["engine", "USD per core-hour"], list(rates.items()), sys.stdout)

    def list_pipelines(self, options: Mapping[str, Any]) -> None:
        now = timezone.now()
        spends = spend_of(list(declared_pipelines(target_environment(options))), now)
        if options["json"]:
            self.stdout.write(as_json([spend_message(spend) for spend in spends]))
            return
        rows = [
            (
                spend.pipeline.name,
                round(spend.core_seconds, 1),
                dollars(spend.usd),
                "none" if spend.cap_usd is None else dollars(spend.cap_usd),
                "at its cap" if spend.is_at_cap else "",
            )
            for spend in spends
        ]
        write_table(
            ["pipeline", "core-seconds", f"estimate for {Month.of(now)}", "cap", ""], rows, sys.stdout
        )
