"""A project inside the test process: real sync, runner and lake, with the test as the worker."""

import threading

from django.db.models import Q
from django.utils import timezone

from console.accounts.actors import CLI
from pipelines import actions as sources
from pipelines.lakes import lake_of
from pipelines.plane import reading
from pipelines.queries import get_pipeline
from pipelines.tables.actions import reconcile
from runs import actions, attempts
from runs.compute import engines_here, train_here
from runs.models import Attempt, Process, Queue
from runs.supervision import Supervision
from tests.projects import Folder


class Shop(Folder):
    def __init__(self, path, runner):
        super().__init__(path)
        self.runner = runner
        self.environment = sources.follow_folder(self.path, actor=CLI)
        self.project = self.environment.project

    def sync(self):
        return sources.sync(self.environment, actor=CLI, now=timezone.now())

    def apply(self):
        revision = self.sync()
        assert revision.applied, revision.findings
        reconcile(self.environment)
        return self

    def get(self, name):
        return get_pipeline(self.environment, name)

    def start(self, name, actor=CLI, **options):
        return actions.start_run(self.get(name), actor=actor, now=timezone.now(), **options)[0]

    def claim(self, worker=None):
        """The oldest queued attempt that the worker, or else this machine, can take, now running; or None."""
        worker = worker or Process(
            name="test", engines=engines_here(), train=train_here(), queues=Queue.values
        )
        queued = Attempt.objects.filter(status="queued").order_by("pk").values_list("pk", flat=True)
        claims = (attempts.claim(pk, worker, only=Q(), now=timezone.now()) for pk in queued)
        return next(filter(None, claims), None)

    def execute(self, attempt):
        Supervision(attempt, threading.Event()).run_on(self.runner)

    def work(self, *runs):
        """Execute whatever is or becomes queued, then reload these runs."""
        while attempt := self.claim():
            self.execute(attempt)
        for run in runs:
            run.refresh_from_db()

    def run(self, name, **options):
        run = self.start(name, **options)
        self.work(run)
        return run

    def rows(self, sql):
        return list(reading.query(lake_of(self.environment), sql).rows)
