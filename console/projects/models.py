import re

from django.db import models


class Project(models.Model):
    slug = models.CharField(max_length=63, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.slug


class Environment(models.Model):
    """A project's pipelines and tables as one branch, or one folder, declares them."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="environments")
    name = models.CharField(max_length=63)
    source = models.TextField()  # a git remote, or a folder's absolute path
    branch = models.TextField(blank=True)  # empty for a folder

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_environment_per_name")]

    def __str__(self) -> str:
        return f"{self.project.slug}/{self.name}"

    @property
    def follows_folder(self) -> bool:
        return not self.branch

    @property
    def shown_source(self) -> str:
        return without_credentials(self.source)


def without_credentials(text: str) -> str:
    """`text` with the user and password taken out of every URL in it."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
