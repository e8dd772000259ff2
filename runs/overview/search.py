"""Finding pipelines, tables and runs in every project that someone may see."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID

from django.db.models import Case, When
from django.db.models.functions import Length

from console.accounts.actors import Actor
from console.pages import environment_url
from console.projects.models import Environment
from console.projects.queries import visible_environments
from pipelines.models import Pipeline, PipelineVersion
from pipelines.tables.models import Table
from runs.models import Run

_NUMBERED = re.compile(r"(.*?)\s*#\s*([0-9]{1,9})")
_ID = re.compile(r"[0-9a-f]{8,32}")
_LABELS_KEPT = 20_000


class _Labels(NamedTuple):
    owner: str
    tags: Sequence[str]


class _Candidate(NamedTuple):
    pk: int
    environment_id: int
    name: str
    version_id: UUID


_labels: dict[UUID, _Labels] = {}  # by version, which never changes


@dataclass(frozen=True)
class Match:
    name: str
    link: str
    environment: Environment
    detail: str = ""
    status: str = ""


@dataclass(frozen=True)
class Matches:
    title: str
    icon: str
    shown: list[Match] = field(default_factory=list)
    has_more: bool = False


def find(text: str, *, actor: Actor, near: Environment | None, most: int) -> list[Matches]:
    """Of each kind, the best `most`: whole names before parts, and those in `near` before the rest."""
    text = text.lower()
    environments = {environment.pk: environment for environment in visible_environments(actor)}
    finder = _Finder(environments, near.pk if near else 0, most + 1)
    kinds = [
        ("Runs", "list-video", finder.runs(text)),
        ("Pipelines", "workflow", finder.pipelines(text)),
        ("Tables", "table-2", finder.tables(text)),
    ]
    return [Matches(title, icon, found[:most], len(found) > most) for title, icon, found in kinds if found]


@dataclass(frozen=True)
class _Finder:
    environments: dict[int, Environment]
    near: int
    most: int

    def runs(self, text: str) -> list[Match]:
        runs = Run.objects.select_related("pipeline")
        if numbered := _NUMBERED.fullmatch(text):
            name = numbered[1]
            named = Pipeline.objects.filter(environment__in=self.environments, name__contains=name)
            runs = runs.filter(pipeline__in=named, number=int(numbered[2]))
            runs = runs.order_by(Length("pipeline__name"), self._near_first(), "pipeline__name")
        elif _ID.fullmatch(digits := text.replace("-", "")):
            runs = runs.filter(pk__range=(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))
        else:
            return []
        return [
            Match(str(run), run.get_absolute_url(), environment, run.partition_key, run.status)
            for run in runs[: self.most]
            if (environment := self.environments.get(run.environment_id))
        ]

    def pipelines(self, text: str) -> list[Match]:
        declared = Pipeline.objects.filter(environment__in=self.environments, removed_at=None)
        candidates = [
            _Candidate(*row) for row in declared.values_list("pk", "environment", "name", "version")
        ]
        labels = _labels_of([candidate.version_id for candidate in candidates])
        ranked = sorted(
            (rank, each.environment_id != self.near, each.name, each)
            for each in candidates
            if (rank := _rank(text, each.name, labels[each.version_id])) is not None
        )
        matches = []
        for *_, each in ranked[: self.most]:
            environment, (owner, tags) = self.environments[each.environment_id], labels[each.version_id]
            link = environment_url("pipeline", environment, each.name)
            matches.append(Match(each.name, link, environment, " · ".join(filter(None, [owner, *tags]))))
        return matches

    def tables(self, text: str) -> list[Match]:
        tables = Table.objects.filter(environment__in=self.environments, removed_at=None)
        for word in text.split():
            tables = tables.filter(name__icontains=word)
        best = tables.order_by(Length("name"), self._near_first(), "name").values_list("name", "environment")
        return [
            Match(name, environment_url("table", self.environments[pk], name), self.environments[pk])
            for name, pk in best[: self.most]
        ]

    def _near_first(self) -> Case:
        return Case(When(environment=self.near, then=0), default=1)


def _rank(text: str, name: str, labels: _Labels) -> int | None:
    """Lower is better, and None is no match. Every word must match; `owner:` or `tag:` says where."""
    owner, tags = labels.owner.lower(), [tag.lower() for tag in labels.tags]
    for word in text.split():
        if word.startswith("owner:"):
            matches = word.removeprefix("owner:") in owner
        elif word.startswith("tag:"):
            matches = word.removeprefix("tag:") in tags
        else:
            matches = word in name or word in owner or any(word in tag for tag in tags)
        if not matches:
            return None
    return [name == text, name.startswith(text), text in name, True].index(True)


def _labels_of(version_ids: Collection[UUID]) -> dict[UUID, _Labels]:
    """Owners and tags are inside the plans, which are too long to read for every letter that is typed."""
    known = {pk: labels for pk in version_ids if (labels := _labels.get(pk))}
    unread = PipelineVersion.objects.filter(pk__in=[pk for pk in version_ids if pk not in known])
    if len(_labels) > _LABELS_KEPT:
        _labels.clear()
    for pk, plan_json in unread.values_list("pk", "plan_json"):
        plan = json.loads(plan_json)
        known[pk] = _labels[pk] = _Labels(plan.get("owner", ""), plan.get("tags", ()))
    return known
