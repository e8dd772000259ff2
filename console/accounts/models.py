from datetime import datetime

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models import Q
from django.urls import reverse

from console.accounts.roles import Role
from console.projects.models import Project


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    is_active = models.BooleanField(default=True)

    objects = BaseUserManager["User"]()

    USERNAME_FIELD = "username"

    def get_absolute_url(self) -> str:
        return reverse("person", args=[self.pk])

    def held_grants(self) -> "models.QuerySet[RoleGrant]":
        """Their own, and their groups'."""
        return RoleGrant.objects.filter(Q(user=self) | Q(group__in=self.groups.all()))


class Group(models.Model):
    name = models.CharField(max_length=63, unique=True)
    members = models.ManyToManyField(User, related_name="groups")

    def __str__(self) -> str:
        return f"group:{self.name}"

    def get_absolute_url(self) -> str:
        return reverse("group", args=[self.pk])


class RoleGrant(models.Model):
    """A role that one person, or every member of one group, holds."""

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="grants")
    group = models.ForeignKey(Group, models.CASCADE, null=True, related_name="grants")
    project = models.ForeignKey(Project, models.CASCADE, null=True)  # None is the whole organisation
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(user__isnull=False, group=None) | Q(user=None, group__isnull=False),
                name="role_has_one_holder",
            ),
            # Owners are named one by one, so that changing a group can neither make nor remove one.
            models.CheckConstraint(condition=Q(group=None) | ~Q(role=Role.OWNER), name="no_group_is_owner"),
            models.UniqueConstraint(fields=["user", "project"], name="one_role_per_project"),
            models.UniqueConstraint(
                fields=["user"], condition=Q(project=None), name="one_role_in_organisation"
            ),
            models.UniqueConstraint(fields=["group", "project"], name="one_group_role_per_project"),
            models.UniqueConstraint(
                fields=["group"], condition=Q(project=None), name="one_group_role_in_organisation"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.role} of {self.project or 'the organisation'}"

    @property
    def holder(self) -> User | Group:
        holder = self.user or self.group
        assert holder is not None
        return holder


class ServicePrincipal(models.Model):
    """A program that calls the API in its own name."""

    name = models.CharField(max_length=63, unique=True)
    project = models.ForeignKey(Project, models.CASCADE, null=True)  # None is the whole organisation
    permissions = models.JSONField()
    created_at = models.DateTimeField()
    created_by = models.CharField(max_length=200)

    def __str__(self) -> str:
        return f"service:{self.name}"

    def get_absolute_url(self) -> str:
        return reverse("service", args=[self.pk])


class Token(models.Model):
    """A bearer credential. Only its digest is kept."""

    class Kind(models.TextChoices):
        PERSONAL = "personal"
        AGENT = "agent"
        SECRET = "secret"  # a service principal's own
        EXCHANGED = "exchanged"  # short-lived, given in exchange for a secret

    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=100, blank=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="tokens")
    service = models.ForeignKey(ServicePrincipal, models.CASCADE, null=True, related_name="tokens")
    exchanged_for = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4)  # enough for its holder to tell which one it is
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(user__isnull=False, service=None) | Q(user=None, service__isnull=False),
                name="token_has_one_holder",
            )
        ]

    def __str__(self) -> str:
        return f"token {self.pk}"

    @property
    def holder(self) -> User | ServicePrincipal:
        holder = self.user or self.service
        assert holder is not None
        return holder

    def state(self, now: datetime) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= now else "active"
