from console.accounts.actors import Actor
from console.audit.models import AuditRecord
from console.projects.models import Project


def record(actor: Actor, action: str, project: Project | None, target: str, **detail: object) -> None:
    """Call inside the action's transaction, so that neither exists without the other."""
    AuditRecord.objects.create(
        principal=actor.principal,
        actor_name=actor.name,
        action=action,
        project=project.slug if project else "",
        target=target,
        detail=detail,
    )
