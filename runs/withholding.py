"""A task's error, log and checks can quote its rows. They are stored text, which no policy can filter."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q

from console.accounts.actors import Actor
from console.projects.models import Environment
from pipelines.spec.plans import AssetPlan
from pipelines.tables.access import Access, access_of
from runs.graphs import graph_of
from runs.models import Attempt, Run
from runs.states import Stop

WITHHELD = "Withheld: it may quote data that an access policy keeps from you."


class Discretion:
    """For one person and one request. It asks the database only when needed, and once."""

    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        self._access: dict[int, Access] = {}

    def withholds(self, run: Run, task_name: str) -> bool:
        """Whether a policy keeps anything from them of a table that the task reads or writes."""
        access = self._access.get(run.environment_id) or self._in(run.environment)
        if not access.restricts_anything:
            return False
        return _is_limited(access, graph_of(run.version_id).assets[task_name])

    def withheld_tasks(self, environment: Environment, run_ids: Collection[UUID], path: str) -> Q:
        """A filter for what belongs, by the lookup `path`, to such tasks of these runs."""
        access, found = self._in(environment), Q(pk__in=[])
        if access.restricts_anything:
            for version in set(Run.objects.filter(pk__in=run_ids).values_list("version", flat=True)):
                if names := [
                    name for name, each in graph_of(version).assets.items() if _is_limited(access, each)
                ]:
                    found |= Q(**{f"{path}__run__version": version, f"{path}__name__in": names})
        return found

    def error_of(self, run: Run, task_name: str, attempt: Attempt) -> str:
        is_telling = attempt.message and attempt.error_class not in Stop.values
        return WITHHELD if is_telling and self.withholds(run, task_name) else attempt.message

    def _in(self, environment: Environment) -> Access:
        return self._access.setdefault(environment.pk, access_of(self._actor, environment))


def is_under_a_policy(run: Run, task_name: str) -> bool:
    """For text that goes to many people at once."""
    named_by_none = Access(Actor.system("alerts"), run.environment)
    return _is_limited(named_by_none, graph_of(run.version_id).assets[task_name])


def _is_limited(access: Access, asset: AssetPlan) -> bool:
    tables = {asset.name, *asset.reads, *(check.referenced_table for check in asset.checks)} - {""}
    return any(access.to(table).limits_anything for table in tables)
