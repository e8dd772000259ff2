from django.dispatch import Signal

# Sent after the commit, with `pipeline_ids`.
readiness_changed = Signal()

# Sent with `environment`, `plan` and `now`, inside the transaction that applies a revision, at its end.
revision_applied = Signal()

# Sent with `table`, both before and after it is emptied, since a crash or a write may come in between.
table_reset = Signal()
