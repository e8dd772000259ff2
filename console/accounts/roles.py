"""Who may do what."""

from enum import StrEnum

from django.db import models


class Permission(StrEnum):
    READ = "run.read"
    RUN = "pipeline.run"
    CANCEL = "run.cancel"
    BACKFILL = "pipeline.backfill"
    READ_FILE = "pipeline.file.read"
    QUERY = "table.query"
    HOLD = "run.hold"
    RELEASE_OWN_HOLD = "run.hold.release"
    RELEASE_ANY_HOLD = "run.hold.release.any"
    HOLD_ORGANISATION = "run.hold.organisation"
    MANAGE = "manage"
    READ_AUDIT = "audit.read"
    MANAGE_OWNERS = "manage.owners"


SUMMARIES = {
    Permission.READ: "See pipelines, runs, logs and holds",
    Permission.RUN: "Start runs",
    Permission.CANCEL: "Cancel runs",
    Permission.BACKFILL: "Backfill partitions",
    Permission.READ_FILE: "Read a pipeline's files",
    Permission.QUERY: "Read the rows of tables",
    Permission.HOLD: "Place holds",
    Permission.RELEASE_OWN_HOLD: "Release their own holds",
    Permission.RELEASE_ANY_HOLD: "Release anyone's hold",
    Permission.HOLD_ORGANISATION: "Hold the whole organisation",
    Permission.MANAGE: "Manage access and projects",
    Permission.READ_AUDIT: "Read the audit log",
    Permission.MANAGE_OWNERS: "Make and remove owners",
}


class Role(models.TextChoices):
    VIEWER = "viewer"
    ENGINEER = "engineer"
    ADMIN = "admin"
    OWNER = "owner"


_VIEWER = frozenset({Permission.READ})
_ENGINEER = _VIEWER | {
    Permission.RUN,
    Permission.CANCEL,
    Permission.BACKFILL,
    Permission.READ_FILE,
    Permission.QUERY,
    Permission.HOLD,
    Permission.RELEASE_OWN_HOLD,
}
_OWNER = frozenset(Permission)

PERMISSIONS: dict[str, frozenset[Permission]] = {
    Role.VIEWER: _VIEWER,
    Role.ENGINEER: _ENGINEER,
    Role.ADMIN: _OWNER - {Permission.MANAGE_OWNERS},
    Role.OWNER: _OWNER,
}

SERVICE_PERMISSIONS = (Permission.RUN, Permission.READ, Permission.CANCEL)
