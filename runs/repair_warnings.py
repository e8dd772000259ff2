"""What a person should know before starting a repair."""

from collections.abc import Collection, Iterator, Mapping

from pipelines.spec.bodies import body_of
from pipelines.spec.plans import AssetPlan
from pipelines.spec.transfer_plans import is_export_task, table_of_task
from runs import retry_safety
from runs.graphs import graph_of
from runs.models import Run, Task
from runs.states import TaskStatus


def warnings_about(
    run: Run, repair: Run, rerun: set[str], done: Collection[str], writers: Mapping[str, int]
) -> tuple[str, ...]:
    """`writers` has, for each table, the number of the last other run that has written it since."""
    before, after = graph_of(run.version_id).assets, graph_of(repair.version_id).assets
    exports = set(filter(is_export_task, rerun))
    tables = rerun - exports
    written = Task.objects.filter(run__in=run.family, status=TaskStatus.SUCCEEDED, was_reset=False)
    # Another run of a whole pipeline appends rows of its own, but one of this partition appends these.
    repeated = {*written.values_list("name", flat=True), *(writers if run.partition_key else ())}
    warnings = list(_about_python_steps(run, [after[name] for name in sorted(rerun)]))
    warnings += [
        f"{name} appends, and has already succeeded: its rows will be added again."
        for name in sorted(tables & repeated)
        if after[name].repeats_rows
    ]
    warnings += [
        f"{name} has changed since it ran, and is skipped: its table keeps what the old "
        f"{'SQL' if before[name].is_sql else 'script' if before[name].code else 'declaration'} wrote."
        for name in sorted(set(done) - rerun)
        if name in before
        and not is_export_task(name)
        and body_of(before[name]).text != body_of(after[name]).text
    ]
    inputs = {parent for name in tables for parent in after[name].depends_on}
    warnings += [
        f"{name} is skipped, and is read with what run #{writers[name]} merged into it."
        for name in sorted((inputs & set(writers)) - rerun)
        if after[name].materialization == "merge"
    ]
    warnings += [
        f"Run #{writers[name]} writes {name} too, and is newer: this may overwrite what it wrote."
        for name in sorted(tables & set(writers))
        if after[name].materialization != "append"
    ]
    warnings += [
        f"{name} is exported as it is now, and run #{writers[name]} has written it since."
        for name in sorted((set(map(table_of_task, exports)) & set(writers)) - tables)
    ]
    return tuple(warnings)


def _about_python_steps(run: Run, assets: Collection[AssetPlan]) -> Iterator[str]:
    steps = {asset.name: asset.code for asset in assets if asset.code}
    begun = retry_safety.begun(Task.objects.filter(run__in=run.family, name__in=steps))
    for name in sorted(set(begun.values_list("name", flat=True))):
        if not steps[name].retry_safe:
            yield f"{name} is not retrySafe, and has already started: what its script did may be done twice."
        if not steps[name].deterministic:
            yield f"{name} is not deterministic: it may return other rows than it would have the first time."
