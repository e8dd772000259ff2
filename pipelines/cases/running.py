"""Running cases one after another, in this process, and judging each by what it expects."""

import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipelines.cases.comparing import compare
from pipelines.cases.lakes import CaseLake
from pipelines.cases.results import CaseResult, WrongTable
from pipelines.cases.rows import BadCase, RowReader
from pipelines.plane import lakehouse, reading
from pipelines.plane.attempts import Attempts
from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.orders import Outcome
from pipelines.spec.case_plans import CasePlan, FailurePlan, RowsPlan
from pipelines.spec.plans import AssetPlan, ProjectPlan


def run_cases(project: ProjectPlan, cases: Iterable[CasePlan]) -> Iterator[CaseResult]:
    with tempfile.TemporaryDirectory(prefix="headrace-test-", ignore_cleanup_errors=True) as name:
        root = Path(name).resolve()
        (root / "scratch").mkdir()
        attempts, reader = Attempts(root / "scratch"), RowReader(root)
        for case in cases:
            with tempfile.TemporaryDirectory(dir=root, ignore_cleanup_errors=True) as folder:
                result = _Trial(project, case, Path(folder), attempts, reader).run()
            yield result


class _Trial:
    def __init__(
        self, project: ProjectPlan, case: CasePlan, folder: Path, attempts: Attempts, reader: RowReader
    ) -> None:
        pipeline = next(each for each in project.pipelines if each.name == case.pipeline)
        self._case = case
        self._tables = {table.name: table for table in project.tables}
        self._assets = {asset.name: asset for asset in pipeline.assets}
        self._reader = reader
        self._lake = CaseLake(case, pipeline, folder, attempts)
        self._result = CaseResult(case, log=self._lake.log)

    def run(self) -> CaseResult:
        result, began = self._result, time.monotonic()
        try:
            self._prepare()
            self._run_assets()
            # After a failure that nobody expected, every row would be missing.
            for expected in () if result.problems else self._case.expected:
                self._judge_rows(expected)
        except BadCase as problem:
            result.problems.append(str(problem))
            result.is_broken = True
        except (OSError, reading.QueryFailed) as error:
            result.problems.append(f"The scratch lake cannot be used: {error}")
            result.is_broken = True
        result.seconds = time.monotonic() - began
        return result

    def _prepare(self) -> None:
        for given in self._case.given:
            self._lake.give_rows(given, self._tables.get(given.table), self._reader)
        for name in set(self._case.assets) - {given.table for given in self._case.given}:
            if table := self._tables.get(name):
                self._lake.declare(table)
        self._lake.give_files()

    def _run_assets(self) -> None:
        failure, unwritten = self._case.failure, set[str]()
        for asset in map(self._assets.__getitem__, self._case.assets):
            if unwritten.intersection(asset.depends_on):
                unwritten.add(asset.name)
                continue
            outcome = self._lake.run(asset)
            if outcome.status != "succeeded":
                unwritten.add(asset.name)
            if failure and failure.asset == asset.name:
                if not _is_as_expected(outcome, failure):
                    problem = f"Expected {_describe(failure)}, but {_ending(self._case, asset, outcome)}"
                    self._result.problems.append(problem)
            elif outcome.status != "succeeded":
                self._result.problems.append(_ending(self._case, asset, outcome))

    def _judge_rows(self, expected: RowsPlan) -> None:
        # In quick-start mode, and for rejects and quarantine, only a write makes the table.
        state = lakehouse.describe(self._lake.lake, expected.table)
        rows = self._reader.read(expected, state.columns if state else None)
        names = [column.name for column in rows.columns or (state.columns if state else ())]
        has_doubles = any("double" in column.type for column in rows.columns)
        if state and expected.tolerance is not None and not has_doubles:
            raise BadCase(expected.place, "A tolerance is for doubles, and the rows list none. Remove it.")
        actual = []
        if state:
            table = ".".join(map(identifier, expected.table.split(".")))
            select = f"SELECT {', '.join(map(identifier, names))} FROM {table}"
            actual = reading.query(self._lake.lake, select).rows
        key = self._assets[expected.table].unique_key if expected.table in self._assets else ()
        if difference := compare(names, rows.fetch(), actual, tolerance=expected.tolerance, key=key):
            self._result.tables.append(WrongTable(expected.table, expected.place, difference))


def _is_as_expected(outcome: Outcome, failure: FailurePlan) -> bool:
    """A check fails whatever its severity and the pipeline's policy then make of that."""
    failed_checks = {check.name for check in outcome.checks if not check.passed}
    if failure.check and failure.check not in failed_checks:
        return False
    if failure.check and outcome.error_class not in ("", "check_failed", failure.error_class):
        return False
    return failure.error_class in ("", outcome.error_class) and failure.message in outcome.message


def _describe(failure: FailurePlan) -> str:
    parts = (
        failure.check and f"the check {failure.check}",
        failure.error_class and f"with {failure.error_class}",
        failure.message and f"saying '{failure.message}'",
    )
    return f"{failure.asset} to fail {' '.join(filter(None, parts))}"


def _ending(case: CasePlan, asset: AssetPlan, outcome: Outcome) -> str:
    if outcome.status == "succeeded":
        return f"{asset.name} succeeded."
    file = asset.code.file if asset.code else asset.sql_file
    place = ""
    if line := outcome.sql_line:
        place = f" at pipelines/{case.pipeline}/{file}:{line}" if file else f" at line {line} of its SQL"
    return f"{asset.name} failed with {outcome.error_class}{place}: {outcome.message}"
