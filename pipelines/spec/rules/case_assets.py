"""Which assets a test case runs, and whether it gives them all that they read and nothing else."""

from graphlib import TopologicalSorter

from pipelines.spec.findings import Place, Report
from pipelines.spec.names import LOADED_FILES, REJECTED_RECORDS, quarantine_of
from pipelines.spec.plans import AssetPlan, PipelinePlan
from pipelines.spec.schema.case import CaseSpec


class Selection:
    def __init__(self, spec: CaseSpec, plan: PipelinePlan, report: Report) -> None:
        self._spec = spec
        self._plan = plan
        self._report = report
        self._assets = {asset.name: asset for asset in plan.assets}
        self._given = {entry.table for entry in spec.given}
        self._volumes = {file.volume for file in spec.files}

    def choose(self) -> tuple[str, ...]:
        """In the order to run them."""
        spec, before = self._spec, len(self._report.findings)
        wanted = [(self._writers(entry.table, entry.at("table")), entry.at("table")) for entry in spec.expect]
        if failure := spec.expect_failure:
            wanted.append((self._named(failure.asset, failure.at("asset")), failure.at("asset")))
        chosen: dict[str, Place] = {}
        if spec.run:
            chosen = {
                name: place for written, place in spec.each("run") for name in self._named(written, place)
            }
        for names, place in wanted:
            if not spec.run:
                for name in names:
                    self._add_with_upstream(name, place, chosen)
            elif names and not chosen.keys() & set(names):
                message = f"This is expected of {names[0]}, which the case does not run."
                self._report.error(place, "field-not-applicable", message, "Add it to run.")
        # A wrong name would make every input look unused.
        if len(self._report.findings) == before:
            for name, place in chosen.items():
                self._check_inputs(self._assets[name], place, chosen)
        if len(self._report.findings) == before:
            self._refuse_unused([self._assets[name] for name in chosen])
        order = TopologicalSorter({asset.name: asset.depends_on for asset in self._plan.assets})
        return tuple(name for name in order.static_order() if name in chosen)

    def _writers(self, table: str, place: Place) -> list[str]:
        if table in (REJECTED_RECORDS, LOADED_FILES):
            loads = [asset for asset in self._plan.assets if asset.load]
            if fed := [asset.name for asset in loads if asset.load and asset.load.volume in self._volumes]:
                return fed
            if loads:
                return [loads[0].name]  # whose lack of files is then reported
        for asset in self._plan.assets:
            if table == quarantine_of(asset.name):
                if self._plan.on_quality_failure != "publish_passing_quarantine_failing" or not asset.checks:
                    remedy = "Give it checks, and onQualityFailure: publish_passing_quarantine_failing."
                    message = f"{asset.name} never sets a row aside."
                    self._report.error(place, "field-not-applicable", message, remedy)
                table = asset.name
        return self._named(table, place)

    def _named(self, name: str, place: Place) -> list[str]:
        if name not in self._assets:
            remedy = f"{self._report.suggest(name, self._assets)}A case runs only its own pipeline's assets."
            self._report.error(place, "table-unknown", f"{self._plan.name} does not write {name}.", remedy)
        elif _reaches_outside(self._assets[name]):
            message = f"{name} uses a connection, so it never runs in a case."
            remedy = "Give its rows, and expect those of a table that reads it."
            self._report.error(place, "field-not-applicable", message, remedy)
        else:
            return [name]
        return []

    def _add_with_upstream(self, name: str, place: Place, chosen: dict[str, Place]) -> None:
        pending = [name]
        while pending:
            if (name := pending.pop()) not in chosen:
                chosen[name] = place
                made_here = (each for each in self._assets[name].reads if each in self._assets)
                pending += [
                    each
                    for each in made_here
                    if each not in self._given and not _reaches_outside(self._assets[each])
                ]

    def _check_inputs(self, asset: AssetPlan, place: Place, chosen: dict[str, Place]) -> None:
        for table in asset.reads:
            if table not in self._given and table not in chosen:
                message = f"{asset.name} reads {table}, which the case neither gives nor runs."
                remedy = "Add it under given; with rows: [] if it is to be empty."
                self._report.error(place, "case-input-missing", message, remedy)
        for volume in _volumes_of(asset):
            if volume not in self._volumes:
                message = f"{asset.name} reads the volume {volume}, and the case gives it no file."
                remedy = f"Add one under files, or give the rows of {asset.name} to what reads them."
                self._report.error(place, "case-input-missing", message, remedy)

    def _refuse_unused(self, assets: list[AssetPlan]) -> None:
        used = {name for asset in assets for name in (asset.name, *asset.reads)}
        volumes = {name for asset in assets for name in _volumes_of(asset)}
        unused = [(each.table, each.at("table")) for each in self._spec.given if each.table not in used]
        unused += [
            (each.volume, each.at("volume")) for each in self._spec.files if each.volume not in volumes
        ]
        for name, place in unused:
            message = f"Nothing that the case runs reads {name}."
            self._report.error(place, "field-not-applicable", message, "Remove the entry.")


def _reaches_outside(asset: AssetPlan) -> bool:
    return bool(asset.extract or (asset.code and asset.code.connections))


def _volumes_of(asset: AssetPlan) -> set[str]:
    return {*asset.volumes, *([asset.load.volume] if asset.load else [])}
