"""An asset's checks, on its result and before anything is published.

The statement runs once, and each row is marked with the checks that it fails. One more pass over those rows
gives every figure. Only a distribution, and the sample of a check that failed, read them again.
"""

from dataclasses import dataclass
from datetime import datetime

from pipelines.plane.checking import distributions, freshness
from pipelines.plane.checking.marking import mark_rows
from pipelines.plane.engines.contract import Query, Request
from pipelines.plane.fitting import DELETED, Target
from pipelines.plane.orders import CheckResult
from pipelines.spec.plans import CheckPlan

SAMPLE_ROWS = 5
_SAMPLE_COLUMNS = 12
_LONGEST_CELL = 120


@dataclass(frozen=True)
class Verdict:
    results: tuple[CheckResult, ...]
    all_rows: str  # each of these is a SELECT
    passing_rows: str
    failing_rows: str  # with `failed_checks`, the names of those that it fails
    blames_only_rows: bool  # whether every error would be gone if the failing rows were

    @property
    def errors(self) -> list[CheckResult]:
        return [result for result in self.results if not result.passed and result.severity == "error"]


def check_rows(
    query: Query, request: Request, target: Target, rows: str, *, as_of: datetime, sets_aside: bool
) -> Verdict:
    """`sets_aside` says that failing rows will not be published, and so do not count towards the whole."""
    checks = target.asset.checks
    marking, marks = mark_rows(query, request, target, rows)
    marked = query.keep(marking)
    judged = f"SELECT * FROM {marked}" + (
        f" WHERE {DELETED} IS NOT TRUE" if DELETED in target.carried else ""
    )
    refused = [mark for check, mark in marks.items() if sets_aside and check.severity == "error"]
    stays = f"NOT ({' OR '.join(refused) or 'false'})"
    measures = {check: f"count(CASE WHEN {mark} THEN 1 END)" for check, mark in marks.items()}
    measures |= {
        check: freshness.newest(query, target, check, as_of, stays)
        for check in checks
        if check.type == "freshness"
    }
    [(total, *measured)] = query.fetch(
        f"SELECT {', '.join(['count(*)', *measures.values()])} FROM ({judged}) AS judged"
    )
    figures = dict(zip(measures, measured, strict=True))

    results = []
    for check in checks:
        if check in marks:
            result = _count_result(check, figures[check], total)
            if not result.passed:
                result = result.model_copy(update=_sample(query, target, check, marked, marks[check]))
        elif check.type == "freshness":
            result = freshness.judge(query, target, check, figures[check], request.existing, as_of)
        else:
            result = distributions.judge(
                query, target, check, f"SELECT * FROM ({judged}) AS judged WHERE {stays}", request.existing
            )
        results.append(result)

    errors = [each for each, result in zip(checks, results, strict=True) if not result.passed]
    errors = [check for check in errors if check.severity == "error"]
    blamed = [check for check in errors if check in marks]
    fails = " OR ".join(marks[check] for check in blamed) or "false"
    names = "".join(f", CASE WHEN {marks[check]} THEN {query.literal(check.name)} END" for check in blamed)
    carried = ", ".join(target.carried)
    return Verdict(
        results=tuple(results),
        all_rows=f"SELECT {carried} FROM {marked}",
        passing_rows=f"SELECT {carried} FROM {marked} WHERE NOT ({fails})",
        failing_rows=f"SELECT {carried}, concat_ws(', '{names}) AS failed_checks FROM {marked} WHERE {fails}",
        blames_only_rows=errors == blamed,
    )


def _count_result(check: CheckPlan, failing: int, total: int) -> CheckResult:
    rows = f"{total:,} row{'' if total == 1 else 's'}"
    summary = f"{failing:,} of {rows} fail{'s' if failing == 1 else ''}."
    return CheckResult.of(check, not failing, failing, summary)


def _sample(query: Query, target: Target, check: CheckPlan, marked: str, mark: str) -> dict[str, object]:
    columns = target.columns
    first = [*map(target.alias, check.columns), *target.keys]
    shown = list(dict.fromkeys([*first, *columns]))[:_SAMPLE_COLUMNS]
    texts = (
        f"'0x' || lower(hex({alias}))" if columns[alias].type == "binary" else f"CAST({alias} AS STRING)"
        for alias in shown
    )
    # Rows that share a value are best seen side by side.
    order = f" ORDER BY {', '.join(first)}" if check.type == "unique" else ""
    rows = query.fetch(
        f"SELECT {', '.join(f'left({text}, {_LONGEST_CELL})' for text in texts)} FROM {marked} "
        f"WHERE {mark}{order} LIMIT {SAMPLE_ROWS}"
    )
    return {
        "sample_columns": tuple(columns[alias].name for alias in shown),
        "sample_rows": tuple(map(tuple, rows)),
    }
