from django.db import models

from pipelines.models import Pipeline


class Rate(models.Model):
    """An admin's price for an engine. One with no row has its default."""

    engine = models.CharField(max_length=20, primary_key=True)
    usd_per_core_hour = models.DecimalField(max_digits=12, decimal_places=6)

    def __str__(self) -> str:
        return self.engine


class Tally(models.Model):
    """What a pipeline's finished runs used in one month, so that their attempts need not be read again.

    A finished run never changes, so a row is true whenever it was written, and racing writers need no lock.
    """

    pipeline = models.OneToOneField(Pipeline, models.CASCADE, primary_key=True, related_name="+")
    month = models.DateTimeField()  # its first moment
    core_seconds = models.JSONField(default=dict)  # by engine
    counted_through = models.PositiveIntegerField(default=0)  # a run's number
    left_out = models.JSONField(default=list)  # the numbers, up to that one, of runs that had not finished

    def __str__(self) -> str:
        return f"{self.pipeline} in {self.month:%Y-%m}"
