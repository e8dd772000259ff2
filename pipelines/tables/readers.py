"""The console's one door to a table's rows: the role, the policy, the audit log, then a limited process."""

from typing import Any

from console.accounts.roles import Permission
from console.audit.actions import record
from console.errors import PermissionDenied, ResourceExhausted
from pipelines.lakes import lake_of
from pipelines.plane.reader_pool import Limits, ReaderPool, ReadersBusy
from pipelines.tables.access import Access

POOL = ReaderPool(Limits())


def why_not_readable(access: Access, table: str) -> str:
    """Empty if the actor may read at least some of it."""
    if not access.may_read(table):
        return "This table's access policy does not let you read it. Ask an admin to add you to its group."
    if not access.actor.can(Permission.QUERY, access.environment.project):
        return f"Reading rows needs {Permission.QUERY}. Ask an admin for a role that has it."
    return ""


def admit(access: Access, action: str, table: str = "", **detail: object) -> None:
    """Recorded before anything is read, since an error can quote a row too."""
    actor, environment = access.actor, access.environment
    actor.require(Permission.QUERY, environment.project)
    if table and (reason := why_not_readable(access, table)):
        raise PermissionDenied(reason)
    record(actor, action, environment.project, f"{environment}/{table}".removesuffix("/"), **detail)


def read(access: Access, job: str, **arguments: Any) -> Any:
    """Call `admit` first. Raises ReadFailed."""
    try:
        return POOL.read(job, lake_of(access.environment), access.restrictions, **arguments)
    except ReadersBusy:
        raise ResourceExhausted(
            f"The console reads for {POOL.limits.at_once} people at once, and is busy. Try again in a moment."
        ) from None
