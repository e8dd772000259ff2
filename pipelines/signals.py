from django.dispatch import Signal

# Sent after the commit, with `pipeline_ids`.
readiness_changed = Signal()

# Sent with `environment` and `now`, inside the transaction that applies a revision, at its end.
revision_applied = Signal()
