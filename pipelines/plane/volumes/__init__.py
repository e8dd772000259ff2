"""A declared Volume's files, in a folder or a bucket."""

from pathlib import Path

from pipelines.plane.failures import TaskFailed
from pipelines.plane.locations import locate_volume
from pipelines.plane.orders import Lake, Site, TaskOrder
from pipelines.plane.volumes.bucket import BucketVolume
from pipelines.plane.volumes.contract import Entry, Volume
from pipelines.plane.volumes.folder import FolderVolume
from pipelines.spec.addresses import S3, BadAddress
from pipelines.spec.plans import Surroundings

__all__ = ["BucketVolume", "Entry", "FolderVolume", "Volume", "find_volume", "open_volume"]


def open_volume(order: TaskOrder, name: str) -> Volume:
    return find_volume(name, order.surroundings, order.site, order.lake)


def find_volume(name: str, declared: Surroundings, site: Site, lake: Lake) -> Volume:
    plan = declared.volumes.get(name)
    if plan is None:
        raise TaskFailed("bad_volume", f"This run has no volume {name}. Declare it under volumes/.")
    unusable = f"The volume {name} cannot be used."
    try:
        location = locate_volume(name, plan, declared, site, lake)
    except BadAddress as problem:
        raise TaskFailed("bad_volume", f"{unusable} {problem}") from None
    if location.startswith(S3):
        if access := site.s3 or lake.s3:
            return BucketVolume(name, location, access)
        remedy = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY where the worker starts."
        raise TaskFailed("bad_volume", f"{unusable} It is on S3, and the worker has no keys. {remedy}")
    if not plan.path:
        Path(location).mkdir(parents=True, exist_ok=True)
    elif not Path(location).is_dir():
        # A mount that is missing must not pass for an empty one.
        remedy = "Create or mount it, or correct the Volume's path."
        raise TaskFailed("bad_volume", f"{unusable} The worker has no folder {location}. {remedy}")
    return FolderVolume(name, location)
