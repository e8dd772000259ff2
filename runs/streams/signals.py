from django.dispatch import Signal

# Sent with `stream` and `at`, inside the transaction that notes its newest commit to its table.
stream_wrote = Signal()
