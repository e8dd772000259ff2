from datetime import datetime, timedelta
from functools import cached_property

from django.db import models

from console.pages import environment_url
from console.projects.models import Environment
from pipelines.plane.streams.progress import Progress
from pipelines.spec.streams.definition import Definition

UNREPORTED_AFTER = timedelta(seconds=20)


class Stream(models.Model):
    """People change `is_wanted`. Only the stream's host writes the rest."""

    name = models.CharField(max_length=63, unique=True)  # in the installation, as its folder is in the home
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="streams")
    stored_definition = models.JSONField()
    table = models.CharField(max_length=200, blank=True)  # its sink, if that is in the lake
    host = models.CharField(max_length=200, blank=True)  # empty in an embedded home
    created_at = models.DateTimeField()
    is_wanted = models.BooleanField(default=False)
    needs_tending_since = models.DateTimeField(null=True)  # NULL once it is stopped and not wanted

    is_running = models.BooleanField(default=False)
    pid = models.IntegerField(null=True)
    stored_progress = models.JSONField(default=dict)
    error = models.TextField(blank=True)
    log = models.TextField(blank=True)  # its newest lines, since the web process cannot reach the file
    wait = models.JSONField(null=True)  # a gates.Wait: the hold that keeps it from starting
    failed_starts = models.PositiveIntegerField(default=0)  # in a row, counting those that did not last
    retry_at = models.DateTimeField(null=True)
    reported_at = models.DateTimeField(null=True)
    noted_commit = models.CharField(max_length=100, blank=True)  # the last that watchers were told of
    written_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return environment_url("stream", self.environment, self.name)

    @cached_property
    def definition(self) -> Definition:
        return Definition.from_json(self.stored_definition)

    @property
    def progress(self) -> Progress:
        return Progress.from_json(self.stored_progress)

    @property
    def status(self) -> str:
        if self.is_running:
            return "running" if self.is_wanted else "stopping"
        if not self.is_wanted:
            return "stopped"
        return "held" if self.wait else "failed" if self.error else "starting"

    def is_unreported(self, now: datetime) -> bool:
        """Whether its host should have spoken by now, so that its status may be out of date."""
        if self.needs_tending_since is None:
            return False
        return now - max(self.needs_tending_since, self.reported_at or self.created_at) > UNREPORTED_AFTER
