"""Choosing the files that one attempt of a load reads, and moving them into ingesting/."""

import hashlib
import time
from collections.abc import Sequence

from pipelines.plane.loading import areas
from pipelines.plane.loading.areas import AreaFile, Reason, printable
from pipelines.plane.orders import TaskOrder
from pipelines.plane.volumes import Volume
from pipelines.plane.writing import Supervisor

SETTLE_SECONDS = 1.0  # a file is whole once it has been left alone this long, and nobody has it open
_NAMED = 5  # files in one line of the log


class Gatherer:
    def __init__(self, order: TaskOrder, volume: Volume, supervisor: Supervisor, last_load: str) -> None:
        assert order.asset.load
        self._order = order
        self._table = order.asset.name
        self._pattern = order.asset.load.pattern
        self._plan = order.surroundings.volumes[volume.name]
        self._volume = volume
        self._supervisor = supervisor
        self._last_load = last_load
        self._batch = order.arrivals if order.arrivals and order.arrivals.volume == volume.name else None
        self._first_run_id = order.first_run_id or order.run_id
        declared = order.asset.model_dump_json(exclude_defaults=True, exclude={"retries", "timeout"})
        self._declaration = hashlib.sha256(declared.encode()).hexdigest()

    def gather(self) -> list[AreaFile]:
        volume = self._volume
        for file in self._whole([*self._delivered(areas.INCOMING), *self._delivered(areas.REPLAY)]):
            with areas.unless_moved():
                if objection := self._objection(file):
                    areas.set_aside(volume, file, Reason(text=objection))
                    self._warn(f"Moved {printable(file.name)} to unresolved/. {objection}")
                else:
                    areas.stage(volume, file, self._table, is_replay=file.is_replay)
        self._take_up_unresolved()
        waiting = [file for file in areas.waiting_for(volume, self._table) if self._is_wanted(file)]
        taken = []
        for file in waiting:
            if volume.is_open_for_writing(file.path):
                self._warn(f"{printable(file.name)} is being written again, and is left for a later run.")
                continue
            with areas.unless_moved():
                taken.append(areas.shift(volume, file, areas.INGESTING))
        return sorted(taken, key=lambda file: (file.entry.modified_at, file.name))

    def set_aside(self, files: Sequence[AreaFile], why: str) -> None:
        reason = Reason(
            text=why,
            table=self._table,
            first_run_id=self._first_run_id,
            declaration=self._declaration,
            last_load=self._last_load,
        )
        for file in files:
            with areas.unless_moved():
                areas.set_aside(self._volume, file, reason)

    def _delivered(self, area: str) -> list[AreaFile]:
        """This load's files, and those that nobody expects."""
        files = [file for file in areas.list_area(self._volume, area) if not areas.is_unfinished(file.name)]
        if self._batch and area == areas.INCOMING:
            paths = set(self._batch.paths)
            files = [file for file in files if printable(file.entry.path) in paths]
        patterns = (*self._plan.loads.values(), *self._plan.watched)
        return [
            file
            for file in files
            if self._is_wanted(file)
            and (self._is_ours(file) or not any(areas.matches(pattern, file.name) for pattern in patterns))
        ]

    def _is_ours(self, file: AreaFile) -> bool:
        return areas.matches(self._pattern, file.name)

    def _is_wanted(self, file: AreaFile) -> bool:
        batch = self._batch
        return not (batch and batch.is_exclusive) or any(
            areas.delivered_name(path) == printable(file.name) for path in batch.paths
        )

    def _objection(self, file: AreaFile) -> str:
        if not self._is_ours(file):
            return "Its name matches no load's pattern. Rename it, or widen a pattern."
        if others := [table for table in areas.takers(self._plan, file.name) if table != self._table]:
            return f"Its name matches the loads of {self._table} and {others[0]}. Narrow a pattern."
        return ""

    def _whole(self, files: list[AreaFile]) -> list[AreaFile]:
        youngest = max((file.entry.modified_at for file in files), default=0)
        # A sender's clock may run ahead, so the wait has a bound.
        if (wait := min(youngest + SETTLE_SECONDS - time.time(), SETTLE_SECONDS)) > 0:
            time.sleep(wait)
            self._supervisor.stop.check()
            now = {
                file for area in {file.area for file in files} for file in areas.list_area(self._volume, area)
            }
        else:
            now = set(files)
        busy = {file for file in files if file not in now or self._volume.is_open_for_writing(file.path)}
        if busy:
            self._warn(f"Still being written, and left for a later run: {_names(list(busy))}.")
        return [file for file in files if file not in busy]

    def _take_up_unresolved(self) -> None:
        """A retry or a repair reads its files again, and so does a load whose declaration has changed."""
        ours = [
            (file, reason)
            for file in areas.list_area(self._volume, areas.UNRESOLVED)
            if self._is_wanted(file)
            and not self._objection(file)
            and (reason := areas.reason_of(self._volume, file.entry.path))
        ]
        again = [(file, reason) for file, reason in ours if self._deserves_another_try(reason)]
        if again and self._order.asset.materialization == "snapshot":
            # Each failed run's files were a whole table. They cannot be mixed, and a newer delivery wins.
            newest = max((reason for _, reason in again), key=lambda reason: str(reason.at)).first_run_id
            is_superseded = newest != self._first_run_id and areas.waiting_for(self._volume, self._table)
            again = [each for each in again if each[1].first_run_id == newest and not is_superseded]
        for file, reason in again:
            with areas.unless_moved():
                areas.stage(self._volume, file, self._table, is_replay=reason.is_replay)
        taken = {file for file, _ in again}
        if left := [file for file, _ in ours if file not in taken]:
            self._warn(f"Not loaded, and waiting in unresolved/ to be replayed or deleted: {_names(left)}.")

    def _deserves_another_try(self, reason: Reason) -> bool:
        if reason.first_run_id == self._first_run_id or not reason.table:
            return True
        # Unless it appends, an older file must not overwrite what a later one has written since.
        is_in_order = self._order.asset.materialization == "append" or reason.last_load == self._last_load
        return reason.declaration != self._declaration and is_in_order

    def _warn(self, text: str) -> None:
        self._supervisor.log("warning", text)


def _names(files: Sequence[AreaFile]) -> str:
    names = sorted(printable(file.name) for file in files)
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if names[_NAMED:] else "")
