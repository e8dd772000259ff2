"""The engine's line to the outside: its log, its progress, and whether it has been asked to stop."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from pipelines.plane.failures import Stopped
from pipelines.plane.streams.folder import Folder
from pipelines.plane.streams.messages import Unavailable
from pipelines.plane.streams.progress import Progress

_REPORT_SECONDS = 1.0
_RETRY_SECONDS = 0.5

Answer = TypeVar("Answer")


class Reporter:
    def __init__(self, folder: Folder, is_stopping: Callable[[], bool]) -> None:
        self._folder = folder
        self.interval = timedelta(0)  # between progress lines in the log; zero for none
        self.is_stopping = is_stopping
        self.waits = False  # for what does not answer; not while somebody waits for the start
        self.progress = replace(Progress.read(folder.progress), warning="", error="", has_ended=False)
        self._logged_at = time.monotonic()
        self._measured: tuple[float, int] | None = None

    def note(self, event: str, message: str) -> None:
        self._folder.log.note(event, message=message)

    def set_aside(self, lines: Iterable[str], count: int, reason: str) -> None:
        self._folder.set_aside.append(lines)
        self.note(
            "malformed", f"Set {count:,} aside in {self._folder.set_aside.path.name}. The first: {reason}"
        )

    def report(self, progress: Progress) -> None:
        now = time.monotonic()
        since, rows_before = self._measured = self._measured or (now, progress.rows_in)
        rate = self.progress.rows_per_second if now > since else 0.0
        if now - since >= _REPORT_SECONDS:
            rate, self._measured = (
                round((progress.rows_in - rows_before) / (now - since), 1),
                (now, progress.rows_in),
            )
        self._publish(replace(progress, rows_per_second=rate))
        if self.interval and now - self._logged_at >= self.interval.total_seconds():
            self._logged_at = now
            holder = progress.held_by
            held = {} if holder is None else {"message": f"wm held by partition {holder}"}
            self._folder.log.note("progress", **held, **self.progress.to_json())

    def end(self, error: str) -> None:
        self._publish(replace(self.progress, rows_per_second=0.0, warning="", error=error, has_ended=True))
        self.note(
            "error" if error else "stopped", error or "Stopped. All that was taken in is in the checkpoint."
        )

    def check_stop(self) -> None:
        if self.is_stopping():
            raise Stopped

    def patiently(self, step: Callable[[], Answer]) -> Answer:
        """Repeat `step` until what it needs answers, or the stream is stopped."""
        has_waited = False
        while True:
            try:
                answer = step()
            except Unavailable as absence:
                if not self.waits:
                    raise
                if not has_waited:
                    self.note("warning", f"{absence.message} The stream keeps trying.")
                has_waited = True
                self._publish(replace(self.progress, rows_per_second=0.0, lag=None, warning=absence.message))
                self.check_stop()
                time.sleep(_RETRY_SECONDS)
                continue
            if has_waited:
                self.note("info", "It answers again.")
            return answer

    def _publish(self, progress: Progress) -> None:
        self.progress = replace(progress, reported_at=datetime.now(UTC))
        self.progress.write(self._folder.progress)
