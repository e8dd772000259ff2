"""Trying again after a lost race or a locked catalog."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from pipelines.plane.failures import LakeUnavailable
from pipelines.plane.formats.contract import CatalogBusy, Conflict

PATIENCE_SECONDS = 60.0
_FIRST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.2

Answer = TypeVar("Answer")


def until_decided(step: Callable[[], Answer]) -> Answer:
    """Repeat `step`, which must load afresh whatever it changes.

    A conflict means that someone else got through, so it is retried without limit. A catalog that stays
    busy raises LakeUnavailable.
    """
    pause = _FIRST_PAUSE_SECONDS
    busy_since = None
    while True:
        try:
            return step()
        except Conflict:
            busy_since = None
        except CatalogBusy as busy:
            busy_since = busy_since or time.monotonic()
            if time.monotonic() - busy_since >= PATIENCE_SECONDS:
                raise LakeUnavailable(f"The lake's catalog does not answer: {busy}.") from busy
        time.sleep(random.uniform(0, pause))
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
