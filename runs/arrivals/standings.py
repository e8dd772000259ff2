"""How a storage rule stands: what it waits for, and what became of its recent batches."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Max, Min, Q

from console.accounts.actors import Actor
from console.templatetags.quantities import counted
from pipelines.models import Pipeline
from pipelines.spec.durations import spell_duration
from pipelines.tables.access import access_of
from runs.arrivals.models import Arrival, Batch, StorageRule
from runs.arrivals.queries import visible_rules
from runs.arrivals.starting import MAX_UNFINISHED_RUNS, unfinished_runs
from runs.triggers.queries import Standing

_BATCHES_SHOWN = 10
_OVERDUE = timedelta(minutes=1)


@dataclass(frozen=True)
class RuleReport:
    rule: StorageRule
    standing: Standing
    batches: list[Batch]  # the newest

    @property
    def closing(self) -> str:
        plan = self.rule.plan
        if plan.max_files == 1:
            return "Each file is a batch of its own."
        return (
            f"A batch closes after {spell_duration(plan.quiet)} of quiet, at {plan.max_files:,} files, "
            f"or after {spell_duration(plan.max_wait)} at most."
        )

    # As pairs, because in a template a parameter named `items` would hide the dictionary's method.
    @property
    def pointers(self) -> list[tuple[str, str]]:
        return list(self.rule.plan.pointers.items())

    @property
    def constants(self) -> list[tuple[str, str]]:
        return list(self.rule.plan.constants.items())


def pipeline_rule_reports(pipeline: Pipeline, actor: Actor, now: datetime) -> list[RuleReport]:
    rules = visible_rules(access_of(actor, pipeline.environment), pipeline.storage_rules.all())
    return [rule_report(rule, now) for rule in rules]


def rule_report(rule: StorageRule, now: datetime) -> RuleReport:
    batches = rule.batches.select_related("run").defer("arrivals_json").order_by("-pk")
    return RuleReport(rule, _standing(rule, now), list(batches[:_BATCHES_SHOWN]))


def _standing(rule: StorageRule, now: datetime) -> Standing:
    if rule.problem:
        return Standing(f"Nothing starts until the volume can be read. {rule.problem}", "warned")
    if now > rule.look_at + _OVERDUE:
        return Standing("No scheduler is looking at the volume. Start one, or headrace up.", "warned")
    return _of_closed_batches(rule) or _of_open_batch(rule)


def _of_closed_batches(rule: StorageRule) -> Standing | None:
    unstarted = rule.batches.filter(start_at__isnull=False).order_by("pk")
    if not (count := unstarted.count()):
        return None
    subject = "1 batch waits" if count == 1 else f"{count:,} batches wait"
    ahead = list(unfinished_runs(rule).order_by("number")[:MAX_UNFINISHED_RUNS])
    if len(ahead) == MAX_UNFINISHED_RUNS:
        because = f"a rule has at most {MAX_UNFINISHED_RUNS} unfinished runs"
        return Standing(f"{subject} for run #{ahead[0].number}, because {because}.", run=ahead[0])
    if refused := unstarted.exclude(refusal="").first():
        return Standing(f"{subject}. A start was refused, and is tried again. {refused.refusal}", "refused")
    return Standing(f"{subject} for the scheduler's next look.", "admitted")


def _of_open_batch(rule: StorageRule) -> Standing:
    is_whole = Q(state=Arrival.State.WHOLE)
    waiting = rule.arrivals.filter(state__in=[Arrival.State.SEEN, Arrival.State.WHOLE]).aggregate(
        whole=Count("pk", filter=is_whole),
        growing=Count("pk", filter=~is_whole),
        first=Min("seen_at", filter=is_whole),
        last=Max("seen_at"),
    )
    growing = (
        f"{counted(waiting['growing'], 'file')} may still be being written." if waiting["growing"] else ""
    )
    if not waiting["whole"]:
        return Standing(growing or "Waiting for a file.")
    closes_at = min(waiting["last"] + rule.plan.quiet, waiting["first"] + rule.plan.max_wait)
    return Standing(
        f"The open batch has {counted(waiting['whole'], 'file')}. {growing}".strip(), until=closes_at
    )
