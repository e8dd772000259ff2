"""The scheduler serves whatever waits on the clock. Any number may run at once."""

from collections.abc import Iterable

from django.conf import settings
from django.utils.module_loading import import_string

from runs.loops import Loop
from runs.models import Process
from runs.processes import Presence


class Scheduler:
    def __init__(self, loop_names: Iterable[str] | None = None) -> None:
        self._presence = Presence(Process.Role.SCHEDULER)
        self._loops = [
            Loop(
                name,
                {import_string(duty): seconds for duty, seconds in settings.SCHEDULER_LOOPS[name].items()},
            )
            for name in loop_names or settings.SCHEDULER_LOOPS
        ]

    def start(self) -> None:
        self._presence.announce()
        for loop in self._loops:
            loop.start()

    def stop(self) -> None:
        for loop in self._loops:
            loop.stop()
        self._presence.withdraw()
