from django.db import models


class IdempotencyKey(models.Model):
    """A request that was carried out, so that its repeat gets the same answer."""

    principal = models.CharField(max_length=200)
    project = models.CharField(max_length=63)
    call = models.CharField(max_length=40)
    key = models.CharField(max_length=200)
    body_digest = models.CharField(max_length=64)
    result = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["principal", "project", "call", "key"], name="one_result_per_key")
        ]

    def __str__(self) -> str:
        return self.key
