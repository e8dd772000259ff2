from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models

from console.accounts.roles import Role
from console.projects.models import Project


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    is_active = models.BooleanField(default=True)

    objects = BaseUserManager["User"]()

    USERNAME_FIELD = "username"


class RoleGrant(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="grants")
    project = models.ForeignKey(Project, models.CASCADE, null=True)  # None is the whole organisation
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "project"], name="one_role_per_project"),
            models.UniqueConstraint(
                fields=["user"], condition=models.Q(project=None), name="one_role_in_organisation"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.role} of {self.project or 'the organisation'}"
