"""Applying a folder on every save."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

import watchfiles

from pipelines.spec.tree import PROJECT_FOLDERS, is_among_declarations, is_project_file

logger = logging.getLogger(__name__)


class FolderWatch:
    def __init__(self, folder: Path, on_save: Callable[[], None]) -> None:
        self._folder = folder
        self._on_save = on_save
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="folder watch", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=5)

    def _watch(self) -> None:
        batches = watchfiles.watch(
            self._folder,
            watch_filter=self._matters,
            stop_event=self._stopping,
            rust_timeout=300,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        try:
            for index, changes in enumerate(batches):
                # The first, even if empty, covers a save made before the watch was in place.
                if changes or index == 0:
                    self._apply()
        except OSError as error:
            logger.warning(
                "Cannot watch %s (%s). It is still read at each regular sync.", self._folder, error
            )

    def _apply(self) -> None:
        try:
            self._on_save()
        except Exception:
            logger.exception("Could not apply %s", self._folder)

    def _matters(self, change: watchfiles.Change, path: str) -> bool:
        relative = Path(path).relative_to(self._folder).as_posix()
        is_ours = relative.partition("/")[0] in PROJECT_FOLDERS and is_among_declarations(relative)
        return is_ours or is_project_file(relative)
