from django.dispatch import Signal

# Sent with `run`, inside the transaction that creates it, while its pipeline is locked.
run_created = Signal()

# Sent with `run`, after the commit. A crash can lose it, so whoever listens needs a sweep too.
run_finished = Signal()
