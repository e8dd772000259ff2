from datetime import timedelta

import pytest
from django.utils import timezone

from console.audit.models import AuditRecord
from console.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from runs.backfills.models import Backfill
from runs.backfills.retention import clear_old_backfills
from runs.models import Run
from tests.projects import asset
from tests.runs.backfills.daily import cancel, confirm, declare_daily, resume, runs, standing, start


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"first": "2024-01-03", "last": "2024-01-01"}, "reversed"),
        ({"first": "1989-12-31"}, "before the pipeline's start"),
        ({"last": "2999-01-01"}, "has not ended yet"),
        ({"first": "1990-01-01", "last": "2017-05-19"}, "10,001 partitions"),
        ({"first": "yesterday"}, "not a partition's key"),
        ({"last": ""}, "both ends"),
        ({"keys": ["2024-01-01", "2024-1-2"]}, "not a partition's key"),
        ({"only": ["stale"]}, "missing, failed or both"),
        ({"only": ["failed"]}, "nothing to run"),
        ({"max_concurrent": 33}, "From 1 to 32"),
        ({"max_concurrent": -1}, "From 1 to 32"),
        ({"parameters": {"colour": "red"}}, "no such parameter"),
    ],
)
def test_a_bad_request_is_refused_with_nothing_recorded(shop, asked, words):
    declare_daily(shop, partitions={"start": "1990-01-01"}).apply()
    audited = AuditRecord.objects.count()
    with pytest.raises(InvalidArgument, match=words):
        start(shop, **asked)
    assert (Backfill.objects.count(), Run.objects.count(), AuditRecord.objects.count()) == (0, 0, audited)


def test_ten_thousand_partitions_can_be_checked(shop):
    declare_daily(shop, partitions={"start": "1990-01-01"}).apply()
    assert standing(start(shop, "1990-01-01", "2017-05-18", validate_only=True)) == (
        "draft",
        {"pending": 10_000},
    )


def test_a_pipeline_without_partitions_cannot_be_backfilled(shop):
    shop.pipeline("daily", asset("gold.days", "SELECT NULL AS day, NULL AS label")).apply()
    with pytest.raises(FailedPrecondition, match="no partitions"):
        start(shop)


def test_only_those_who_may_backfill_can(shop, viewer, outsider):
    with pytest.raises(PermissionDenied):
        start(shop, actor=viewer)
    with pytest.raises(NotFound):
        start(shop, actor=outsider)


def test_keys_run_in_order_and_once_each(shop):
    draft = start(shop, keys=["2024-03-01", "2024-01-05", "2024-03-01"], validate_only=True)
    assert draft.draft_keys == ["2024-01-05", "2024-03-01"]


def test_a_backfill_can_take_only_the_missing_or_the_failed(shop):
    declare_daily(shop, fails_on="2024-01-02").apply()
    shop.run("daily", partition_key="2024-01-01")
    shop.run("daily", partition_key="2024-01-02")
    shop.start("daily", partition_key="2024-01-03")

    def keys(*only):
        return start(shop, last="2024-01-04", only=only, validate_only=True).draft_keys

    assert keys("missing") == ["2024-01-04"]
    assert keys("failed") == ["2024-01-02"]
    assert keys("missing", "failed") == ["2024-01-02", "2024-01-04"]
    assert start(shop, "", "", only=["failed"], validate_only=True).draft_keys == ["2024-01-02"]


def test_the_estimate_is_the_median_run_times_the_rounds_and_says_so(shop):
    assert start(shop, validate_only=True).estimated_duration is None
    for day, seconds in enumerate([10, 20, 600], start=1):
        run = shop.run("daily", partition_key=f"2024-02-0{day}")
        run.change(started_at=run.finished_at - timedelta(seconds=seconds))
    draft = start(shop, last="2024-01-05", max_concurrent=2, validate_only=True)
    assert draft.estimated_duration == timedelta(seconds=60)
    assert draft.estimate_basis == (
        "5 partitions at 20 s each (the median of the last 3 successful runs), 2 at a time."
    )


def test_the_check_warns_that_appends_repeat(shop):
    assert start(shop, validate_only=True).warnings == []
    declare_daily(shop, materialization="append").apply().run("daily", partition_key="2024-01-02")
    (warning,) = start(shop, validate_only=True).warnings
    assert "gold.days" in warning
    assert "1 of 3" in warning


def test_a_draft_runs_nothing_until_it_is_confirmed_and_then_runs_once(shop):
    draft = start(shop, validate_only=True)
    with pytest.raises(FailedPrecondition, match="not the digest"):
        confirm(draft, "another")
    assert runs("partition_key") == []
    confirm(draft)
    confirm(draft)
    assert standing(draft) == ("running", {"running": 1, "pending": 2})


def test_a_check_is_refused_once_the_pipeline_has_changed(shop):
    draft = start(shop, validate_only=True)
    declare_daily(shop, materialization="append").apply()
    with pytest.raises(FailedPrecondition, match="pipeline has changed"):
        confirm(draft)


def test_a_check_is_refused_once_its_keys_have_changed_but_not_for_a_new_estimate(shop):
    missing, every = start(shop, only=["missing"], validate_only=True), start(shop, validate_only=True)
    shop.run("daily", partition_key="2024-01-02")
    with pytest.raises(FailedPrecondition, match="partitions to run have changed"):
        confirm(missing)
    assert confirm(every).status == "running"


def test_an_idempotency_key_starts_one_backfill(shop):
    assert start(shop, idempotency_key="once") == start(shop, idempotency_key="once")
    with pytest.raises(AlreadyExists):
        start(shop, last="2024-01-09", idempotency_key="once")


def test_parameter_values_are_in_no_refusal_and_no_audit_record(shop):
    with pytest.raises(InvalidArgument) as refused:
        start(shop, parameters={"label": "hush" * 9})
    resume(cancel(start(shop, parameters={"label": "hush"})))
    assert "hush" not in f"{refused.value} {refused.value.fields} {list(AuditRecord.objects.values())}"
    audited = AuditRecord.objects.filter(action__startswith="backfill").order_by("pk")
    assert [each.action for each in audited] == ["backfill.start", "backfill.cancel", "backfill.resume"]


def test_drafts_go_after_a_day_and_values_thirty_days_after_the_end(shop):
    start(shop, validate_only=True)
    ended, running = cancel(start(shop, parameters={"label": "a"})), start(shop, parameters={"label": "b"})
    clear_old_backfills(timezone.now() + timedelta(days=29))
    assert dict(Backfill.objects.values_list("pk", "parameters")) == {
        ended.pk: {"label": "a"},
        running.pk: {"label": "b"},
    }
    clear_old_backfills(timezone.now() + timedelta(days=31))
    assert dict(Backfill.objects.values_list("pk", "parameters")) == {
        ended.pk: {},
        running.pk: {"label": "b"},
    }
    with pytest.raises(FailedPrecondition, match="cleared"):
        resume(ended)
