"""Failed runs and failed checks.

An incident remembers, for each partition, what failed: assets, or one table's checks. It ends when all of
that has come right, so the success of another asset or of an older partition is no recovery. Failures share
an incident only within a lane, so that a broken backfill or static partition hides no other failure.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from hashlib import sha256

from runs.alerts import incidents
from runs.alerts.causes import cause_of, some_of
from runs.alerts.incidents import Ending, Finding
from runs.alerts.models import Incident, Kind
from runs.graphs import assets_by_task
from runs.models import Attempt, CheckResult, PartitionResult, Run, Task
from runs.states import RunStatus, TaskStatus
from runs.withholding import is_under_a_policy

_WITHHELD = "The details are on the run's page, since an access policy covers its data."
_BACKFILL = "backfill"
_DONE = (TaskStatus.SUCCEEDED, TaskStatus.SKIPPED)
_BROKEN = (TaskStatus.FAILED, TaskStatus.TIMED_OUT)


def note_ended_run(run: Run, still_open: list[Incident], now: datetime) -> None:
    has_failed = run.status in (RunStatus.FAILED, RunStatus.TIMED_OUT)
    has_checks = any(asset.checks for asset in run.plan.assets)
    if run.started_at and (has_failed or has_checks or still_open):
        tasks = list(run.tasks.order_by("position"))
        failures = _note_tasks(run, tasks, has_failed, still_open, now)
        _note_checks(run, tasks, failures, still_open, now)


def _note_tasks(
    run: Run, tasks: Sequence[Task], has_failed: bool, still_open: list[Incident], now: datetime
) -> dict[str, Incident]:
    """Returns each incident that the run adds to, by the task whose error it gives."""
    done = {task.name for task in tasks if task.status in _DONE}
    declared = assets_by_task(run.pipeline.plan)
    failing = [incident for incident in still_open if incident.kind == Kind.RUN_FAILED]
    in_lane = [incident for incident in failing if incident.key.partition(" ")[0] == _lane(run)]
    # A run that timed out between tasks has none that failed.
    broken = [task for task in tasks if task.status in _BROKEN] or [
        task for task in tasks if task.name not in done
    ]
    groups = _by_incident(run, broken, in_lane) if has_failed else []
    for incident in failing:
        _clear(incident, run, lambda name: name in done or name not in declared)
    by_task: dict[str, Incident] = {}
    for same, its_tasks in groups:
        key, title = _lane(run), f"{_subject(run, 'A')} failed"
        if same:
            key, title = same.key, same.title
        elif in_lane:
            key, title = f"{key} {run.number}", f"{title} at {its_tasks[0].name}"
        query = f"?task={its_tasks[0].name}" if len(groups) > 1 else ""
        finding = _finding(run, key, title, _describe_failure(run, its_tasks), query)
        incident = _record(Kind.RUN_FAILED, same, finding, run, {task.name for task in its_tasks}, still_open)
        incidents.announce(incident, news_at=finding.at, now=now)
        by_task |= {task.name: incident for task in its_tasks[:1]}
    others = sorted({name for each in {*in_lane, *by_task.values()} for name in _outstanding(each)})
    rest = f" Still failing: {some_of(others)}." if others else ""
    for incident in failing:
        if not incident.outstanding:
            _end(incident, run, f"What had failed succeeded in {_named(run)}.{rest}{_left_behind(run)}", now)
    return by_task


def _by_incident(
    run: Run, broken: list[Task], in_lane: Sequence[Incident]
) -> list[tuple[Incident | None, list[Task]]]:
    """Assets that begin to fail later get an incident of their own, so that one fault hides no other."""
    if not in_lane:
        return [(None, broken)]
    groups: list[tuple[Incident | None, list[Task]]] = []
    fresh = broken
    for incident in in_lane:
        known = _outstanding(incident)
        if again := [task for task in fresh if task.name in known]:
            groups.append((incident, again))
            fresh = [task for task in fresh if task.name not in known]
    if run.status == RunStatus.TIMED_OUT and not groups:  # which task the runTimeout stops is chance
        return [(in_lane[0], broken)]
    return [*groups, (None, fresh)] if fresh else groups


def _outstanding(incident: Incident) -> set[str]:
    return {name for names in incident.outstanding.values() for name in names}


def _note_checks(
    run: Run, tasks: Sequence[Task], failures: dict[str, Incident], still_open: list[Incident], now: datetime
) -> None:
    results = CheckResult.objects.filter(attempt__task__run=run).defer("sample_columns", "sample_rows")
    latest: dict[str, dict[str, CheckResult]] = {}
    for result in results.select_related("attempt__task"):  # a later attempt's replaces an earlier one's
        latest.setdefault(result.attempt.task.name, {})[result.name] = result
    for task in tasks:
        if task.name not in latest and task.status != TaskStatus.SUCCEEDED:
            continue
        failed = {name: result for name, result in latest.get(task.name, {}).items() if not result.passed}
        of_table = [
            each
            for each in still_open
            if each.kind == Kind.CHECK_FAILED and each.key.startswith(f"{task.name} ")
        ]
        failure = failures.get(task.name) if task.error_class == "check_failed" else None
        prefix, fresh = f"{task.name} {_lane(run)} ", set(failed)
        groups: list[tuple[Incident | None, str, set[str]]] = []
        for incident in of_table:
            known = _outstanding(incident)
            _clear(incident, run, lambda name: name not in failed)  # noqa: B023
            if incident.key.startswith(prefix) and (again := fresh & known):
                groups.append((incident, incident.key, again))
                fresh -= again
            elif not incident.outstanding:
                _end(incident, run, f"No check that had failed on {task.name} fails in {_named(run)}.", now)
        if fresh:  # an incident of their own, so that a check which always fails hides no other
            groups.append((None, f"{prefix}{run.number}", fresh))
        for known_incident, key, names in groups:
            detail = _describe_checks(run, task, [failed[name] for name in failed if name in names])
            title = f"Checks failed on {task.name} in {_subject(run, 'a')}"
            finding = _finding(run, key, title, detail, f"?task={task.name}")
            incident = _record(Kind.CHECK_FAILED, known_incident, finding, run, names, still_open)
            # The message of the run's failure named these checks, unless it was sent before they failed.
            is_told = failure is not None and failure.began_at >= incident.began_at
            unless_wanted = Kind.RUN_FAILED if is_told else None
            incidents.announce(incident, news_at=finding.at, now=now, unless_wanted=unless_wanted)


def _lane(run: Run) -> str:
    if run.backfill_id:
        return f"{run.pipeline_id}:{_BACKFILL}:{run.backfill_id}"
    if run.partition_key and not _is_by_time(run):
        return f"{run.pipeline_id}:{sha256(run.partition_key.encode()).hexdigest()[:16]}"
    return str(run.pipeline_id)


def _is_by_time(run: Run) -> bool:
    return run.plan.partitions is not None and run.plan.partitions.kind != "static"


def _moves_on(incident: Incident, run: Run) -> bool:
    """Outside a backfill a later period stands for earlier ones, or one gap would hide all later failures."""
    return _is_by_time(run) and f":{_BACKFILL}:" not in incident.key


def _clear(incident: Incident, run: Run, is_right: Callable[[str], bool]) -> None:
    moves_on = _moves_on(incident, run)
    before = incident.outstanding
    after = {}
    for partition, names in before.items():
        is_answered = partition == run.partition_key or (moves_on and partition < run.partition_key)
        if is_answered or not run.plan.partitions:
            names = [name for name in names if not is_right(name)]
        if names:
            after[partition] = names
    if after != before:
        incident.outstanding = after
        incident.save(update_fields=["outstanding"])


def _record(
    kind: Kind,
    incident: Incident | None,
    finding: Finding,
    run: Run,
    names: Collection[str],
    still_open: list[Incident],
) -> Incident:
    if incident is None:
        incident = incidents.draft(kind, finding)
        still_open.append(incident)
    else:
        _clear(incident, run, lambda name: name in names)  # so that it does not grow with every period
    incident.outstanding[run.partition_key] = sorted(
        {*incident.outstanding.get(run.partition_key, ()), *names}
    )
    return incidents.record(incident, finding)


def _end(incident: Incident, run: Run, text: str, now: datetime) -> None:
    assert run.finished_at
    incidents.end(incident, Ending(text, run.finished_at, run.get_absolute_url()), now=now)


def _finding(run: Run, key: str, title: str, detail: str, query: str = "") -> Finding:
    assert run.finished_at
    return Finding(key, run.pipeline, title, detail, f"{run.get_absolute_url()}{query}", run.finished_at)


def _subject(run: Run, article: str) -> str:
    path = f"{run.pipeline.environment}/{run.pipeline}"
    return f"{article} backfill of {path}" if run.backfill_id else path


def _named(run: Run) -> str:
    return f"run #{run.number}{f' (partition {run.partition_key})' if run.partition_key else ''}"


def _left_behind(run: Run) -> str:
    if not run.partition_key:
        return ""
    failed = PartitionResult.of(run.pipeline).filter(status=RunStatus.FAILED).order_by("-key")
    keys = list(failed.values_list("key", flat=True))
    return f" Partitions that are still failed: {some_of(keys)}." if keys else ""


def _describe_failure(run: Run, broken: Sequence[Task]) -> str:
    if run.status == RunStatus.TIMED_OUT:
        unfinished = some_of([task.name for task in broken])
        return f"The runTimeout stopped {_named(run)} before it finished {unfinished}."
    first, *others = broken
    attempt = Attempt.objects.filter(task=first).order_by("number").last()
    line = f" at line {attempt.sql_line}" if attempt and attempt.sql_line else ""
    tries = f", after {attempt.number} attempts" if attempt and attempt.number > 1 else ""
    lines = [f"{first.name} failed{line} in {_named(run)}{tries} ({first.error_class})."]
    if attempt:
        lines.append(_WITHHELD if is_under_a_policy(run, first.name) else cause_of(attempt))
    lines += [f"Also failed: {some_of([task.name for task in others])}."] if others else []
    return "\n".join(lines)


def _describe_checks(run: Run, task: Task, results: Sequence[CheckResult]) -> str:
    if is_under_a_policy(run, task.name):
        return f"{some_of([each.name[:200] for each in results])} failed in {_named(run)}.\n{_WITHHELD}"
    if task.status != TaskStatus.SUCCEEDED:
        effect = "Nothing was written to the table"
    elif quarantined := results[0].attempt.quarantined_rows:
        effect = f"The table was published with {quarantined:,} of its rows in quarantine"
    else:
        effect = "Every row was published all the same"
    lines = [f"{each.name[:200]} ({each.severity}): {each.summary}" for each in results[:10]]
    more = [f"And {len(results) - 10} more."] if len(results) > 10 else []
    return "\n".join([f"{effect} in {_named(run)}.", *lines, *more])
