from django.dispatch import Signal

# Sent with `runs`, inside the transaction that creates them, while their pipelines are locked.
runs_created = Signal()

# Sent with `run`, after the commit. A crash can lose it, so whoever listens needs a sweep too.
run_finished = Signal()

# Sent with `run`, inside the transaction that cancels it for waiting past its queueTimeout.
run_expired = Signal()

# Sent with `task`, inside the transaction that records its success, if it left its table as it was.
nothing_written = Signal()
