import socket
import threading
import time
from contextlib import ExitStack, suppress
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
from pipelines.folders import project_folder
from pipelines.management.targets import require_applied
from pipelines.watching import FolderWatch
from runs import embedded
from runs.compute import train_here
from runs.first_runs import start_first_runs


class Command(HeadraceCommand):
    reported_revision: int | None = None

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", nargs="?", metavar="DIR", help="the project; default: the sample")
        parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 picks a free one")

    def handle(self, *, folder: str | None, port: int, **options: Any) -> None:
        if not settings.IS_EMBEDDED:
            raise FailedPrecondition("With HEADRACE_BROKER_URL set, use `web`, `worker` and `scheduler`.")
        train_here()  # refuses a bad setting before anything is served
        interrupt_on_signals()
        root = project_folder(folder) if folder else _sample_folder()
        listener = wsgi.listen("127.0.0.1", port)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with suppress(KeyboardInterrupt), embedded.open_doorbell() as bell, ExitStack() as running:
            has_home = _take_home(address, bell)
            environment = actions.follow_folder(root, actor=CLI)
            if has_home:
                running.enter_context(embedded.executing_everything(bell))
            self.apply(environment)
            if not folder:
                threading.Thread(target=start_first_runs, args=[environment], daemon=True).start()
            watch = FolderWatch(root, lambda: self.apply(environment))
            watch.start()
            running.callback(watch.stop)
            threading.Thread(target=wsgi.server_on(listener).run, name="web", daemon=True).start()
            self.greet(root, address)
            if not has_home:
                # The console is up meanwhile, because its Hold and Cancel buttons may be needed.
                self.say("`headrace run` is executing this home. Other runs start when it has finished.")
                while not _take_home(address, bell):
                    time.sleep(0.2)
                running.enter_context(embedded.executing_everything(bell))
            threading.Event().wait()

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


def _take_home(address: str, bell: socket.socket) -> bool:
    if home_lock.take(address=address, bell=bell.getsockname()):
        return True
    if (holder := home_lock.holder()) and holder.address:
        raise FailedPrecondition(
            f"Process {holder.pid} already serves this home at {holder.address}. "
            "Use that console, stop it, or point HEADRACE_HOME elsewhere."
        )
    return False


def _sample_folder() -> Path:
    folder = settings.HOME / "sample" / sample.NAME
    if not folder.exists():
        sample.write_sample(folder)
    return folder
