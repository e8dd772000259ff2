import sys
from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.templatetags.quantities import counted
from console.terminal import printable
from pipelines.management.targets import add_target_arguments, target_environment
from pipelines.tables import printing, profiles
from pipelines.tables.queries import get_table

_FIGURES = {
    "nulls": "nulls",
    "distinct": "distinct",
    "nans": "NaN",
    "infinities": "infinite",
    "min": "min",
    "q1": "25%",
    "median": "median",
    "q3": "75%",
    "max": "max",
    "mean": "mean",
}
_BLOCKS = "▁▂▃▄▅▆▇█"


class Command(HeadraceCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("table", metavar="TABLE", help="its full name, such as gold.sales")
        parser.add_argument("--json", action="store_true", help="print one object")
        add_target_arguments(parser)

    def handle(self, **options: Any) -> None:
        table = get_table(target_environment(options), options["table"])
        profile = profiles.profile_here(table, actor=CLI)
        if options["json"]:
            columns = [
                asdict(column) | {"top_values": [{"value": v, "rows": n} for v, n in column.top_values]}
                for column in profile.columns
            ]
            printing.write_object({"table": table.name, "rows": profile.rows, "columns": columns}, sys.stdout)
            return
        self.stdout.write(f"{table.name}: {counted(profile.rows, 'row')}")
        for column in profile.columns:
            figures = profiles.figures_of(column, profile.rows)
            lines = {label: figures[name] for name, label in _FIGURES.items()}
            top = ", ".join(f"{each['value']} ({each['count']})" for each in figures["top"])
            lines["top"] = f"≈ {top}" if top and figures["is_top_approximate"] else top
            lines["histogram"] = _sparkline([each.rows for each in column.histogram])
            self.stdout.write(f"\n{_one_line(column.name)}  {_one_line(column.type)}")
            for label, text in lines.items():
                if text:
                    self.stdout.write(f"  {label:<10} {_one_line(text)}")
        if any(column.approximate for column in profile.columns):
            self.stdout.write("\n≈ marks an approximate figure.")


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _sparkline(counts: list[int]) -> str:
    return "".join(_BLOCKS[(len(_BLOCKS) * count - 1) // max(counts)] if count else " " for count in counts)
