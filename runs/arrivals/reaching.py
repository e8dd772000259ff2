"""A volume's files, from a process that is no worker: looking creates nothing, and a fault is a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from console.errors import Unavailable
from console.text import storable
from pipelines.lakes import lake_of
from pipelines.plane.failures import TaskFailed
from pipelines.plane.locations import locate_volume
from pipelines.plane.volumes import BucketVolume, FolderVolume, Volume
from pipelines.sites import site_of
from pipelines.spec.addresses import S3, BadAddress
from runs.arrivals.models import DeclaredVolume


@contextmanager
def reach(declared: DeclaredVolume, *, by: str = "This machine") -> Iterator[Volume]:
    """Raises Unavailable, also for what goes wrong with the files inside the block."""
    try:
        yield _find(declared, by)
    except (BadAddress, TaskFailed, OSError) as error:
        cause = storable(str(error)).rstrip(".")
        raise Unavailable(f"{by} cannot use the volume {declared}. {cause}.") from error


def _find(declared: DeclaredVolume, by: str) -> Volume:
    site, lake = site_of(declared.environment), lake_of(declared.environment)
    location = locate_volume(declared.name, declared.plan, declared.surroundings, site, lake)
    if location.startswith(S3):
        if access := site.s3 or lake.s3:
            return BucketVolume(declared.name, location, access)
        remedy = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY where it starts."
        raise Unavailable(f"{by} has no keys for {location}. {remedy}")
    # A volume in the lake has no folder until its first file, and a home's own lake none until it is used.
    mount = location if declared.plan.path else settings.LAKE_URL.removeprefix("file://")
    if mount and not Path(mount).is_dir():
        raise Unavailable(f"{by} has no folder {mount}. Create or mount it, or correct the Volume's path.")
    return FolderVolume(declared.name, location)
