from datetime import datetime
from typing import Any, TypeVar

from django.db.models import TextChoices

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.api import messages
from console.errors import InvalidArgument, Refusal
from runs import repairs
from runs.rpc.describing import run_with_parameters
from runs.rpc.one_run import named_run
from runs.states import TaskStatus

Word = TypeVar("Word", bound=TextChoices)


def repair_run(
    request: messages.RepairRunRequest, *, actor: Actor, now: datetime
) -> messages.RepairRunResponse:
    run = named_run(request.project, request.run_id, Permission.RUN, actor)
    choices: dict[str, Any] = {
        "mode": _word("mode", request.mode, repairs.Mode.FAILED_AND_DOWNSTREAM),
        "version": _word("version", request.version, repairs.Version.ORIGINAL),
        "tasks": list(request.task_keys),
        "actor": actor,
    }
    if request.validate_only:
        preview = repairs.preview_repair(run, **choices)
        return messages.RepairRunResponse(
            rerun_task_keys=list(preview.rerun),
            skipped_task_keys=list(preview.done_by),
            warnings=list(preview.warnings),
        )
    try:
        warnings = list(repairs.preview_repair(run, **choices).warnings)
    except Refusal:
        warnings = []  # either a replay, which must still be answered, or the next line refuses too
    repair, replayed = repairs.repair_run(run, idempotency_key=request.idempotency_key, now=now, **choices)
    tasks = repair.tasks.order_by("position").values_list("name", "status")
    return messages.RepairRunResponse(
        run=run_with_parameters(repair),
        replayed=replayed,
        rerun_task_keys=[name for name, status in tasks if status != TaskStatus.SKIPPED],
        skipped_task_keys=[name for name, status in tasks if status == TaskStatus.SKIPPED],
        warnings=[] if replayed else warnings,
    )


def _word(field: str, text: str, default: Word) -> Word:
    words = type(default)
    if text and text not in words.names:
        raise InvalidArgument.of(field, f"The {field} must be {' or '.join(words.names)}.")
    return words[text] if text else default
