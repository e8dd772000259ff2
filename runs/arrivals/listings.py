"""The files of a volume's areas, as the console and `headrace volume` show them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote

from console.accounts.roles import Permission
from pipelines.plane.loading import areas
from pipelines.plane.loading.areas import AreaFile
from pipelines.plane.volumes import Volume
from pipelines.tables.access import Access
from runs.arrivals.models import Arrival, Batch, DeclaredVolume
from runs.arrivals.prospects import Prospects
from runs.models import Run
from runs.states import RunStatus

MOST_LISTED = 10_000
MOST_COUNTED = 1000
_LAST_MOMENT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class Listing:
    files: list[AreaFile]  # newest first
    is_cut: bool  # the area has more, and these are not always its newest


@dataclass
class FileRow:
    file: AreaFile
    note: str = ""
    is_trouble: bool = False
    run: Run | None = None  # the one that its batch started
    pipeline: str = ""  # one that would take it, if started
    failed_run_id: str = ""

    @property
    def name(self) -> str:
        return areas.printable(self.file.name)

    @property
    def address(self) -> str:
        """Its path for a form, which would change a line break or a byte that is not text."""
        return quote(os.fsencode(self.file.path))

    @property
    def modified_at(self) -> datetime:
        return datetime.fromtimestamp(min(max(self.file.entry.modified_at, 0), _LAST_MOMENT), UTC)


def count_of(volume: Volume, area: str) -> str:
    found = len(volume.files_under(area, most=MOST_COUNTED + 1))
    return f"{MOST_COUNTED:,}+" if found > MOST_COUNTED else f"{found:,}"


def listing_of(volume: Volume, area: str, containing: str = "") -> Listing:
    files = areas.list_area(volume, area, containing=containing, most=MOST_LISTED + 1)
    newest_first = sorted(files[:MOST_LISTED], key=lambda file: -file.entry.modified_at)
    return Listing(newest_first, is_cut=len(files) > MOST_LISTED)


def described(
    files: Sequence[AreaFile], volume: Volume, declared: DeclaredVolume, access: Access
) -> list[FileRow]:
    prospects, batches, rows = Prospects(declared), _batches_of(files, declared), []
    for file in files:
        if file.area == areas.UNRESOLVED:
            rows.append(_unresolved(file, volume, access))
        elif file.area in (areas.INCOMING, areas.REPLAY):
            rows.append(_waiting(file, prospects, batches.get(_identity(file))))
        elif file.area == areas.STAGING and (load := prospects.loads.get(file.table)):
            note = f"The next run of {load.pipeline} loads it into {load.table}."
            rows.append(FileRow(file, note, pipeline=load.pipeline))
        elif file.table:
            rows.append(FileRow(file, f"Taken by the load of {file.table}."))
        else:
            rows.append(FileRow(file))
    return rows


def _identity(file: AreaFile) -> tuple[str, str]:
    return areas.printable(file.entry.path), file.entry.version


def _batches_of(files: Sequence[AreaFile], declared: DeclaredVolume) -> dict[tuple[str, str], Batch | None]:
    paths = [_identity(file)[0] for file in files if file.area == areas.INCOMING]
    batched = Arrival.objects.filter(rule__volume=declared, path__in=paths, state=Arrival.State.BATCHED)
    # One whose batch is forgotten has had its run too.
    return {(each.path, each.version): each.batch or Batch() for each in batched.select_related("batch__run")}


def _waiting(file: AreaFile, prospects: Prospects, batch: Batch | None) -> FileRow:
    prospect, run = prospects.of(file.path), batch.run if batch else None
    if batch and batch.refusal:
        return FileRow(file, f"Its batch cannot start. {batch.refusal}", is_trouble=True)
    if batch and not batch.start_at and (run is None or run.is_finished):
        is_trouble = run is not None and run.status != RunStatus.SUCCEEDED
        remedy = " Repair that run, or start the pipeline." if is_trouble else ""
        return FileRow(
            file, f"It has had its run, and starts no other unless it changes.{remedy}", is_trouble, run
        )
    return FileRow(file, prospect.sentence, prospect.is_stray, run, prospect.pipeline)


def _unresolved(file: AreaFile, volume: Volume, access: Access) -> FileRow:
    reason = areas.reason_of(volume, file.entry.path)
    if reason is None:
        return FileRow(file, "No load put it here, so there is no reason on record.")
    may_query = access.actor.can(Permission.QUERY, access.environment.project)
    if reason.table and (not may_query or access.to(reason.table).limits_anything):
        note = f"The load of {reason.table} failed. Only those who may read all of that table see why."
    else:
        note = reason.text
    return FileRow(file, note, failed_run_id=reason.first_run_id)
