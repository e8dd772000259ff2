"""Rows from outside the lake, which commit together with how far their source has been read."""

from collections.abc import Mapping
from dataclasses import dataclass

from pipelines.plane.orders import LoadRecord


@dataclass(frozen=True)
class Intake:
    rests_on: Mapping[str, str]  # the table's bookmarks when the source was read
    bookmarks: Mapping[str, str]  # what they become
    load: LoadRecord | None = None


class Overtaken(Exception):
    """The table's bookmarks have moved since the source was read. Nothing was written: read it again."""
