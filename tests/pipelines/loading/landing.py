"""A lake with a volume, and a table that loads from it."""

import io
import os
import signal
import time
from pathlib import Path

from pipelines.plane import reading
from pipelines.plane.attempts import Attempts
from pipelines.plane.formats.iceberg.pointers import Pointers
from pipelines.plane.loading import areas
from pipelines.plane.orders import Lease
from pipelines.plane.stopping import StopSignal
from pipelines.plane.volumes import FolderVolume, open_volume
from pipelines.plane.writing import Supervisor
from pipelines.spec.load_plans import LoadPlan
from pipelines.spec.plans import Surroundings, VolumePlan
from tests.pipelines.lakes import Shop

VOLUME = "gold.landing"
PATTERN = r"orders.*"


class Landing(Shop):
    def __init__(self, folder, runner, **every_order):
        super().__init__(folder, runner, **every_order)
        self.volume_plan = VolumePlan(loads={"gold.t": PATTERN})

    def load_order(self, how="append", *, load=None, run="run-1", asset=None, **fields):
        if "gold.t" not in self.declared:
            self.declare({"id": "integer!", "note": "string"})
        plan = LoadPlan(volume=VOLUME, **{"pattern": PATTERN, **(load or {})})
        order = self.order(
            "", how, asset={"load": plan, **(asset or {})}, surroundings=self._declared, **fields
        )
        return order.model_copy(update={"run_id": run})

    def try_load(self, *arguments, **fields):
        return self.execute(self.load_order(*arguments, **fields))

    def load(self, *arguments, **fields):
        outcome = self.try_load(*arguments, **fields)
        assert outcome.status == "succeeded", (outcome.message, self.logged[-1:])
        return outcome.receipt

    @property
    def _declared(self):
        return Surroundings(volumes={VOLUME: self.volume_plan})

    @property
    def volume(self):
        return open_volume(self.order("", surroundings=self._declared), VOLUME)

    def deliver(self, name, *ids, content=None):
        """As if it had come a minute ago."""
        content = content or "id,note\n" + "".join(f"{each},from {each}\n" for each in ids)
        self.volume.put(f"incoming/{name}", io.BytesIO(content.encode()))
        if (path := Path(self.volume.location, "incoming", name)).exists():
            os.utime(path, (time.time() - 60,) * 2)

    def areas(self):
        found = {
            area: sorted(file.name for file in areas.list_area(self.volume, area)) for area in areas.AREAS
        }
        return {area: names for area, names in found.items() if names}

    def ids(self):
        return [row[0] for row in self.rows()]

    def audit(self, sql):
        return reading.query(self.lake, f"{sql} ORDER BY ALL").rows


def load_until_killed(order, scratch, fatal_step):
    """For a process of its own. Each side of every move and of every commit is a step."""
    steps = iter(range(fatal_step))

    def step():
        if next(steps, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)

    def between_steps(act):
        def acting(*arguments):
            if isinstance(arguments[0], Pointers):  # a move follows some other step at once
                step()
            act(*arguments)
            step()

        return acting

    FolderVolume.move = between_steps(FolderVolume.move)
    Pointers.move = between_steps(Pointers.move)
    supervisor = Supervisor(lambda markers: Lease(held=True), lambda level, text: None, StopSignal())
    assert Attempts(scratch).run(order, supervisor).status == "succeeded"
