import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.utils import timezone

from console import home_lock, wsgi
from console.accounts.actors import CLI
from console.commands import HeadraceCommand
from console.errors import FailedPrecondition, Refusal
from console.greeting import how_to_sign_in
from console.projects.models import Environment
from console.terminal import interrupt_on_signals
from pipelines import actions, sample
from pipelines.folders import existing_folder
from pipelines.management.targets import require_applied
from pipelines.watching import FolderWatch
from runs import embedded
from runs.first_runs import start_first_runs


class Command(HeadraceCommand):
    reported_revision: int | None = None

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", nargs="?", metavar="DIR", help="the project; default: the sample")
        parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 picks a free one")

    def handle(self, *, folder: str | None, port: int, **options: Any) -> None:
        if not settings.IS_EMBEDDED:
            raise FailedPrecondition("With HEADRACE_BROKER_URL set, use `web`, `worker` and `scheduler`.")
        interrupt_on_signals()
        root = existing_folder(folder) if folder else _sample_folder()
        with (
            suppress(KeyboardInterrupt),
            wsgi.listen("127.0.0.1", port) as listener,
            embedded.open_doorbell() as bell,
        ):
            address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
            self.take_home(address, bell.getsockname())
            environment = actions.follow_folder(root, actor=CLI)
            with embedded.executing_everything(bell):
                self.apply(environment)
                if not folder:
                    threading.Thread(target=start_first_runs, args=[environment], daemon=True).start()
                watch = FolderWatch(root, lambda: self.apply(environment))
                watch.start()
                try:
                    self.greet(root, address)
                    wsgi.serve(listener)
                finally:
                    watch.stop()

    def take_home(self, address: str, bell: str) -> None:
        announced = False
        while not home_lock.take(address=address, bell=bell):
            holder = home_lock.holder()
            if holder and holder.address:
                raise FailedPrecondition(
                    f"Process {holder.pid} already serves this home at {holder.address}. "
                    "Use that console, stop it, or point HEADRACE_HOME elsewhere."
                )
            if holder and not announced:
                self.say(f"Waiting for `headrace run` (process {holder.pid}) to finish.")
                announced = True
            time.sleep(0.2)

    def apply(self, environment: Environment) -> None:
        try:
            revision = actions.sync(environment, actor=CLI, now=timezone.now())
            if revision.pk != self.reported_revision:
                self.reported_revision = revision.pk
                require_applied(revision, self.stderr)
                self.say(f"Applied {environment} at {revision}.")
        except Refusal as refusal:
            self.stderr.write(refusal.message)

    def greet(self, root: Path, address: str) -> None:
        self.say(
            f"\n  Console  {address}\n  Sign in  {how_to_sign_in()}\n  Project  {root}\n\nCtrl-C stops it."
        )


def _sample_folder() -> Path:
    folder = settings.HOME / "sample" / sample.NAME
    if not folder.exists():
        sample.write_sample(folder)
    return folder
