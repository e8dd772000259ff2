"""How long a failed task waits before it is tried again."""

from datetime import timedelta
from random import Random

from pipelines.spec.plans import RetryPolicy


def wait_before_retry(policy: RetryPolicy, failed_attempts: int, random: Random) -> timedelta:
    """The wait after the task's `failed_attempts`-th failure: grown, capped, then moved by the jitter."""
    longest = policy.max_interval.total_seconds()
    seconds = min(policy.initial_interval.total_seconds(), longest)
    # Capping at each step keeps a huge multiplier from overflowing, as a power would.
    for _ in range(failed_attempts - 1):
        seconds = min(seconds * policy.multiplier, longest)
    return timedelta(seconds=seconds * (1 + random.uniform(-policy.jitter, policy.jitter)))
