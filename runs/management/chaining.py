"""Running a chain of pipelines from a terminal, one run at a time, beside any automation that they have."""

import sys

from django.core.management.base import OutputWrapper
from django.db import transaction
from django.db.models import Max
from django.utils import timezone
from rich.console import Console
from rich.text import Text

from console.accounts.actors import CLI
from console.terminal import printable
from runs import actions, admission
from runs.management.chains import Chain, Link
from runs.management.executing import ChainExecution
from runs.management.following import cancel_as_interrupted, follow, print_as_json
from runs.models import Run
from runs.states import RunStatus, TriggerKind
from runs.triggers.watching import landed_writes

_MOST_NAMED = 12


def run_chain(chain: Chain, *, json_to: OutputWrapper | None) -> None:
    """Exits 1 unless every run succeeds. With `json_to`, progress goes to standard error."""
    progress = _Progress(chain, Console(stderr=json_to is not None))
    try:
        with ChainExecution(max(len(link.pipeline.plan.assets) for link in chain.links)) as execution:
            is_done = progress.run_all(execution)
    finally:
        progress.conclude()
        if json_to is not None:
            print_as_json(list(progress.runs.values()), json_to)
    if not is_done:
        sys.exit(1)


class _Progress:
    def __init__(self, chain: Chain, console: Console) -> None:
        self.runs: dict[Link, Run] = {}
        self._chain = chain
        self._console = console
        pipelines = {link.pipeline for link in chain.links}
        # For each eager pipeline, the number of its last run before ours.
        self._eager = {
            pipeline: pipeline.runs.aggregate(last=Max("number"))["last"] or 0
            for pipeline in sorted(pipelines, key=str)
            if pipeline.plan.automation and pipeline.plan.automation.condition == "eager"
        }

    def run_all(self, execution: ChainExecution) -> bool:
        self._say(f"To run, in this order: {_listed(self._chain.links)}.")
        for remark in self._chain.remarks:
            self._say(remark, "yellow")
        try:
            for link in self._chain.links:
                run = self._start(link)
                is_interrupted = follow(run, self._console, execution)
                # A run can succeed in the very moment of a Ctrl-C, which still stops the others.
                if run.status != RunStatus.SUCCEEDED or (
                    is_interrupted and link is not self._chain.links[-1]
                ):
                    return False
        except KeyboardInterrupt:  # between two runs, or before one was being followed
            for link, run in list(self.runs.items()):
                if Run.objects.filter(pk=run.pk).exists():
                    self.runs[link] = cancel_as_interrupted(run)
                else:
                    del self.runs[link]  # its transaction was rolled back
            return False
        return True

    def conclude(self) -> None:
        if left := [link for link in self._chain.links if link not in self.runs]:
            self._say(f"Not started: {_listed(left)}.", "yellow")
        ours = [run.pk for run in self.runs.values()]
        for pipeline, last_number in self._eager.items():
            others = pipeline.runs.filter(number__gt=last_number, trigger_kind=TriggerKind.UPSTREAM)
            for run in others.exclude(pk__in=ours).order_by("number"):
                appends = ", ".join(pipeline.plan.appends)
                again = f" Each run appends to {appends}." if appends else ""
                status = run.get_status_display().lower()
                self._say(
                    f"Automation also started {run} ({status}), with its default values.{again}", "yellow"
                )
            if landed_writes(pipeline).filter(task__run__in=ours).exists():
                self._say(
                    f"Automation will start {pipeline} for what these runs wrote, while `headrace up` or a "
                    "scheduler is running.",
                    "yellow",
                )

    def _start(self, link: Link) -> Run:
        # Automation starts a run under this lock too, and ours strikes off the writes that it waits with.
        with transaction.atomic():
            pipeline = admission.lock_pipeline(link.pipeline.pk)
            automatic = self._started_by_automation(link)
            self.runs[link] = (
                automatic
                or actions.start_run(
                    pipeline,
                    parameters=link.parameters,
                    assets=link.assets,
                    partition_key=link.partition_key,
                    actor=CLI,
                    now=timezone.now(),
                )[0]
            )
        if automatic:
            self._say(
                f"Automation has started {automatic} for these writes. Following it, and starting no other."
            )
        return self.runs[link]

    def _started_by_automation(self, link: Link) -> Run | None:
        """A run that does the link's work. Its cause shows that it began after all that the link needs."""
        if link.pipeline not in self._eager or link.parameters or not link.needs:
            return None
        last_needed = self.runs[max(link.needs, key=self._chain.links.index)]
        return link.pipeline.runs.filter(
            number__gt=self._eager[link.pipeline],
            trigger_kind=TriggerKind.UPSTREAM,
            partition_key=link.partition_key,
            trigger__detail__run_id=str(last_needed.pk),
        ).first()

    def _say(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style=style), soft_wrap=True)


def _listed(links: list[Link]) -> str:
    if len(links) <= _MOST_NAMED:
        return ", ".join(map(str, links))
    return f"{', '.join(map(str, links[: _MOST_NAMED - 1]))}, {len(links) - _MOST_NAMED} more, {links[-1]}"
