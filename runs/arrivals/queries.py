"""What is known of storage rules and their batches."""

from pipelines.plane.orders import Arrivals
from runs.models import Run


def arrivals_of(run: Run) -> Arrivals | None:
    """The batch that started this run, or the run that it repairs."""
    return None
