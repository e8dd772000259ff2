from django.db import models


class LimitedRequest(models.Model):
    """A recent request that counts against a limit. It is a row so that every process sees it."""

    bucket = models.CharField(max_length=250, db_index=True)  # which limit, and whose
    started_at = models.DateTimeField()
    finished = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.bucket
