from datetime import timedelta

from django.utils import timezone

from console.projects.models import Environment
from holds.actions import expire_holds
from holds.models import Hold
from tests.api.callers import Caller

DRILL = {"reason": "a drill", "expiresInSeconds": 60}


def test_a_run_is_held_until_a_person_with_step_up_releases_the_hold(api, engineer):
    hold = api.call("PlaceHold", environment="dev", pipeline="orders", **DRILL)["hold"]
    assert (hold["kind"], hold["scope"], hold["active"]) == ("emergency", "pipeline", True)
    run = api.call("StartRun", pipeline="orders")["run"]
    assert run["status"] == "RUN_STATUS_HELD"
    assert run["hold"] == {
        "holdId": hold["id"],
        **{field: hold[field] for field in ("kind", "placedBy", "reason", "expiresAt")},
    }
    release = {"holdId": hold["id"], "idempotencyKey": "k"}
    for caller in (api, Caller.signed_in(engineer)):
        assert caller.refusal("ReleaseHold", **release).reason == "step_up_required"
    released = Caller.signed_in(engineer, stepped_up=True).call("ReleaseHold", **release)["hold"]
    assert (released["releasedBy"], released["releaseReason"]) == (engineer.principal, "released early")
    assert "active" not in released
    run = api.call("GetRun", runId=run["id"])["run"]
    assert (run["status"], run.get("hold")) == ("RUN_STATUS_ADMITTED", None)


def test_a_release_needs_a_key_and_only_its_own_person_can_repeat_it(api, engineer, admin):
    first, second = (api.call("PlaceHold", **DRILL)["hold"]["id"] for _ in range(2))
    person = Caller.signed_in(engineer, stepped_up=True)
    assert person.refusal("ReleaseHold", holdId=first).fields == ["idempotencyKey"]
    release = {"holdId": first, "idempotencyKey": "k"}
    assert person.call("ReleaseHold", **release) == person.call("ReleaseHold", **release)
    assert (
        Caller.signed_in(admin, stepped_up=True).refusal("ReleaseHold", **release).code
        == "failed_precondition"
    )
    assert person.refusal("ReleaseHold", holdId=second, idempotencyKey="k").code == "already_exists"


def test_an_expired_hold_says_so_and_cannot_be_released(api, engineer):
    hold_id = api.call("PlaceHold", **DRILL)["hold"]["id"]
    Hold.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert api.call("ListHolds", activeOnly=True) == {}
    person = Caller.signed_in(engineer, stepped_up=True)
    assert person.refusal("ReleaseHold", holdId=hold_id, idempotencyKey="k").code == "failed_precondition"
    expire_holds(timezone.now())
    assert api.call("ListHolds")["holds"][0]["releasedBy"] == "system:hold-expiry"


def test_only_an_admin_holds_the_organisation_and_never_by_accident(api, admin):
    assert api.refusal("PlaceHold", project="", **DRILL).code == "permission_denied"
    person = Caller.signed_in(admin, stepped_up=True)
    assert person.refusal("PlaceHold", project="", pipeline="orders", **DRILL).fields == ["project"]
    assert person.refusal("PlaceHold", projet="shop", project="", **DRILL).fields == ["projet"]
    hold = person.call("PlaceHold", project="", **DRILL)["hold"]
    assert hold["scope"] == "org"
    assert (
        "releasedAt" in person.call("ReleaseHold", project="", holdId=hold["id"], idempotencyKey="k")["hold"]
    )


def test_a_hold_can_cancel_runs_in_flight_and_its_key_replays_it(api, orders):
    run = orders.start("orders")
    request = {**DRILL, "cancelActive": True, "idempotencyKey": "k"}
    placed = api.call("PlaceHold", **request)
    assert placed["runsCancelled"] == 1
    assert api.call("GetRun", runId=str(run.pk))["run"]["cancelClass"] == "hold_emergency"
    assert api.call("PlaceHold", **request) == {"hold": placed["hold"]}
    assert api.refusal("PlaceHold", **request | {"reason": "another"}).code == "already_exists"


def test_the_list_has_every_hold_that_bears_on_the_project_newest_first(api, orders, admin, outsider):
    Environment.objects.create(project=orders.project, name="prod", source="elsewhere")
    scopes = [
        {"project": ""},
        {"project": "elsewhere"},
        {},
        {"environment": "prod"},
        {"environment": "dev", "pipeline": "orders"},
    ]
    for scope in scopes:
        Caller.with_token(admin).call("PlaceHold", **scope, **DRILL)

    def listed(**filters):
        return [
            hold["scope"] for page in api.pages("ListHolds", "holds", pageSize=1, **filters) for hold in page
        ]

    assert listed() == ["pipeline", "environment", "project", "org"]
    assert listed(environment="dev") == ["pipeline", "project", "org"]
    Hold.objects.update(placed_at=timezone.now())
    assert sorted(listed()) == ["environment", "org", "pipeline", "project"]
