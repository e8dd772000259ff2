"""A volume that files land in, and a scheduler whose clock the test turns."""

import os
import time
from datetime import timedelta

from django.utils import timezone

from runs.arrivals.queries import arrivals_of
from runs.arrivals.standings import rule_report
from runs.arrivals.watching import watch_volumes
from runs.models import Run
from tests.projects import asset

VOLUME = "bronze.pos.landing"


def declare_volume(shop, path="data/landing"):
    if path == "data/landing":
        (shop.path / path / "incoming").mkdir(parents=True, exist_ok=True)
    return shop.declare(
        "volumes/bronze/pos/landing.yaml", "Volume", "landing", {"path": path} if path else {}
    )


def declare_rule(shop, name="orders", **spec):
    spec = {"volume": VOLUME, "pipeline": "orders", "pattern": r"orders.*", **spec}
    return shop.declare(f"storagerules/{name}.yaml", "StorageRule", name, spec)


def declare_load(shop, **spec):
    load = {"volume": VOLUME, "pattern": r"orders.*\.csv", "filter": "id <> 0", "maxRejected": "50%"}
    shop.table("bronze.pos.orders", id="integer", note="string")
    return shop.pipeline(
        "orders", {"name": "bronze.pos.orders", "materialization": "append", "load": load}, **spec
    )


class Landing:
    """Its pipeline has no load unless the test declares one, so files stay where they are put."""

    def __init__(self, shop):
        self.shop = declare_volume(shop).pipeline("orders", asset("bronze.pos.orders"))
        self.folder = shop.path / "data/landing"
        self._ahead = timedelta()

    @property
    def now(self):
        return timezone.now() + self._ahead

    @property
    def rule(self):
        return self.shop.environment.storage_rules.get(name="orders")

    @property
    def standing(self):
        return rule_report(self.rule, self.now).standing.sentence

    def declare(self, parameters=(), rule=None, **batch):
        if parameters:
            self.shop.pipeline("orders", asset("bronze.pos.orders"), parameters=parameters)
        declare_rule(self.shop, batch=batch or {"quiet": "0s"}, **rule or {})
        return self.apply()

    def apply(self):
        revision = self.shop.apply().environment.revisions.last()
        if self._ahead:  # a sync reads the real clock
            self.shop.environment.storage_rules.filter(changed_at=revision.seen_at).update(
                changed_at=self.now
            )
        return self

    def drop(self, *names, content="id,note\n1,a\n", area="incoming"):
        for name in names:
            file = self.folder / area / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content)
            os.utime(file, (time.time() - 5,) * 2)  # so that a load need not wait for it to settle
        return self

    def names_in(self, area):
        return sorted(file.name for file in (self.folder / area).iterdir())

    def look(self, *seconds):
        """Look after each of these waits, or else twice. Returns the runs that this started."""
        known = list(Run.objects.values_list("pk", flat=True))
        for wait in seconds or (2, 2):
            self._ahead += timedelta(seconds=wait)
            watch_volumes(self.now)
        return list(Run.objects.exclude(pk__in=known).order_by("number"))

    def batches(self, *seconds):
        """The same, as each new batch's close reason and files."""
        runs = self.look(*seconds)
        return [(run.trigger["detail"]["close_reason"], *arrivals_of(run).paths) for run in runs]
