from django.dispatch import Signal

# Sent after the commit, with `pipeline_ids`.
readiness_changed = Signal()
