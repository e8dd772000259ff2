"""Turning a commit into a revision: all of it is applied, or none."""

from dataclasses import asdict
from datetime import datetime
from hashlib import sha256

from django.db import transaction
from django.db.models import OuterRef, Subquery

from console.accounts.actors import Actor
from console.audit.actions import record
from console.locks import lock_for_transaction
from console.projects.models import Environment
from console.text import storable
from pipelines.clones import Head
from pipelines.folders import Tree
from pipelines.lakes import lake_of
from pipelines.models import Pipeline, PipelineVersion, Revision, SyncState
from pipelines.signals import revision_applied
from pipelines.spec.findings import Finding
from pipelines.spec.plans import PipelinePlan, ProjectPlan
from pipelines.tables import actions as tables
from pipelines.tables.formats import formats_contradicted
from pipelines.validation import compile_tree


class Overtaken(Exception):
    """Another machine synced while this one was reading, so what it read may be the older commit."""


def apply_commit(state: SyncState, head: Head, tree: Tree, *, actor: Actor, now: datetime) -> Revision:
    environment = state.environment
    compilation = compile_tree(tree)
    if compilation.plan and (existing := formats_contradicted(environment, compilation.plan)):
        compilation = compile_tree(tree, existing)  # only the compiler knows each format's line
    plan, findings = compilation.plan, list(compilation.findings)
    if plan and (losses := tables.changes_that_lose_data(environment, plan, compilation.table_locations)):
        plan, findings = None, sorted([*findings, *losses])
    stored_findings = [_stored(finding) for finding in findings]
    if (
        not plan
        and state.head
        and (state.head.commit, state.head.stored_findings) == (head.commit, stored_findings)
    ):
        return state.head
    if plan:
        _store_data_files(environment, plan, tree)
    with transaction.atomic():
        lock_for_transaction(f"declarations-{environment.pk}", shared=False)
        if not SyncState.objects.filter(pk=state.pk, head=state.head).exists():
            raise Overtaken
        state.head = revision = Revision.objects.create(
            environment=environment,
            commit=head.commit,
            subject=storable(head.subject),
            author=storable(head.author),
            seen_at=now,
            applied=plan is not None,
            stored_findings=stored_findings,
        )
        if plan:
            state.applied = revision
            _declare_pipelines(revision, plan, now)
            tables.declare_tables(environment, plan, now=now)
            revision_applied.send(Revision, environment=environment, plan=plan, now=now)
        state.save()
        action = "revision.apply" if plan else "revision.refuse"
        record(actor, action, environment.project, str(environment), commit=head.commit)
    return revision


def _stored(finding: Finding) -> dict[str, object]:
    return {
        name: storable(value) if isinstance(value, str) else value for name, value in asdict(finding).items()
    }


def _store_data_files(environment: Environment, plan: ProjectPlan, tree: Tree) -> None:
    """Before the revision exists, so that no run can be planned whose files are missing."""
    wanted = {digest for pipeline in plan.pipelines for digest in pipeline.data_files.values()}
    if wanted:
        from pipelines.plane import lakehouse  # slow to import

        lake = lake_of(environment)
        for content in tree.files.values():
            if sha256(content).hexdigest() in wanted:
                lakehouse.store_file(lake, content)


def _declare_pipelines(revision: Revision, plan: ProjectPlan, now: datetime) -> None:
    """In a few statements however many there are, because no run can start until the transaction ends."""
    pipelines = revision.environment.pipelines
    names = [pipeline_plan.name for pipeline_plan in plan.pipelines]
    known = {pipeline.name: pipeline for pipeline in pipelines.select_related("version")}
    added = (Pipeline(environment=revision.environment, name=name) for name in names if name not in known)
    known |= {pipeline.name: pipeline for pipeline in Pipeline.objects.bulk_create(added)}
    versions = PipelineVersion.objects.bulk_create(
        _next_version(known[each.name], each, revision)
        for each in plan.pipelines
        if (version := known[each.name].version) is None or version.plan != each
    )
    new_version = PipelineVersion.objects.filter(pipeline=OuterRef("pk"), revision=revision).values("pk")
    pipelines.filter(pk__in=[each.pipeline_id for each in versions]).update(version=Subquery(new_version))
    pipelines.filter(name__in=names).update(commit=revision.commit, removed_at=None)
    pipelines.filter(removed_at=None).exclude(name__in=names).update(removed_at=now)


def _next_version(pipeline: Pipeline, plan: PipelinePlan, revision: Revision) -> PipelineVersion:
    previous = pipeline.version
    same_files = previous is not None and previous.plan.listing.digest == plan.listing.digest
    return PipelineVersion(
        pipeline=pipeline,
        generation=previous.generation + 1 if previous else 1,
        revision=revision,
        files_commit=previous.files_commit if previous and same_files else revision.commit,
        plan_json=plan.model_dump_json(),
    )
