"""What will become of a file that waits in incoming/ or replay/."""

from dataclasses import dataclass
from functools import cached_property

from pipelines.plane.loading import areas
from pipelines.tables.models import TableUse
from runs.arrivals.models import DeclaredVolume, StorageRule


@dataclass(frozen=True)
class Prospect:
    sentence: str
    pipeline: str = ""  # the one to start, where no rule does
    is_stray: bool = False


@dataclass(frozen=True)
class Load:
    table: str
    pattern: str | None
    pipeline: str


class Prospects:
    """For one volume and one request."""

    def __init__(self, declared: DeclaredVolume) -> None:
        self._declared = declared

    @cached_property
    def loads(self) -> dict[str, Load]:
        patterns = self._declared.plan.loads
        writes = TableUse.objects.filter(
            table__environment=self._declared.environment_id, table__name__in=patterns, writes=True
        )
        return {
            table: Load(table, patterns[table], pipeline)
            for table, pipeline in writes.order_by("table__name").values_list("table__name", "pipeline__name")
        }

    @cached_property
    def rules(self) -> list[StorageRule]:
        return list(self._declared.rules.order_by("name"))

    def of(self, path: str) -> Prospect:
        """`path` is in the volume."""
        area, _, below = path.partition("/")
        name = areas.delivered_name(below)
        if areas.is_unfinished(name):
            return Prospect("Its name says that it is still being written, so nothing takes it.")
        tables = areas.takers(self._declared.plan, name)
        watching = self.rules if area == areas.INCOMING else []
        rules = [rule for rule in watching if areas.matches(rule.plan.pattern, name)]
        if len(tables) > 1:
            sentence = f"It matches the loads of {tables[0]} and {tables[1]}, so neither takes it."
            return Prospect(f"{sentence} Narrow a pattern.", is_stray=True)
        if tables:
            pipeline = self.loads[tables[0]].pipeline
            if rule := next((rule for rule in rules if rule.plan.pipeline == pipeline), None):
                return Prospect(f"The rule {rule} starts {pipeline}, which loads it into {tables[0]}.")
            return Prospect(f"The next run of {pipeline} loads it into {tables[0]}.", pipeline)
        if rules:
            return Prospect(f"No load takes it. The rule {rules[0]} starts {rules[0].plan.pipeline} for it.")
        if self.loads:
            return Prospect("No load takes it, because its name matches no load's pattern.", is_stray=True)
        return Prospect("No load takes it, because none reads this volume.")
