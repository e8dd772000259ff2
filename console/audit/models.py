import json
from typing import Any, NoReturn

from django.db import models
from django.utils import timezone


class AppendOnly(Exception):
    """Audit records are never changed or removed."""


class AuditRecords(models.QuerySet["AuditRecord"]):
    def update(self, **changes: Any) -> NoReturn:
        raise AppendOnly

    def delete(self) -> NoReturn:
        raise AppendOnly


class AuditRecord(models.Model):
    """Names are copied in, so that a record outlives what it speaks of."""

    at = models.DateTimeField(default=timezone.now)
    principal = models.CharField(max_length=200)
    actor_name = models.CharField(max_length=200)
    action = models.CharField(max_length=60)
    project = models.CharField(max_length=63, blank=True)
    target = models.TextField(blank=True)
    detail = models.JSONField(default=dict)

    objects = AuditRecords.as_manager()

    class Meta:
        indexes = [models.Index(fields=["project", "id"]), models.Index(fields=["action", "id"])]

    def __str__(self) -> str:
        return f"{self.actor_name} {self.action} {self.target}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise AppendOnly
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise AppendOnly

    @property
    def bearer(self) -> str:
        """`token` or `agent` if the person acted through one."""
        kind = self.principal.partition(":")[0]
        return kind if kind in ("token", "agent") else ""

    @property
    def facts(self) -> list[tuple[str, str]]:
        """The details that say something, in words."""
        told = sorted((name, value) for name, value in self.detail.items() if value not in ("", None, [], {}))
        return [(name.replace("_", " "), _in_words(value)) for name, value in told]


def _in_words(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
