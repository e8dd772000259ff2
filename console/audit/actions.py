from collections.abc import Iterable

from console.accounts.actors import Actor
from console.audit.models import AuditRecord
from console.projects.models import Project


def record(actor: Actor, action: str, project: Project | None, target: str, **detail: object) -> None:
    """Call inside the action's transaction, so that neither exists without the other."""
    entry(actor, action, project, target, **detail).save()


def record_all(entries: Iterable[AuditRecord]) -> None:
    AuditRecord.objects.bulk_create(entries)


def entry(actor: Actor, action: str, project: Project | None, target: str, **detail: object) -> AuditRecord:
    return AuditRecord(
        principal=actor.principal,
        actor_name=actor.name,
        action=action,
        project=project.slug if project else "",
        target=target,
        detail=detail,
    )
