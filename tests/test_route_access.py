"""Every console route, tried by every kind of caller. A new route needs a row here or in tests/routes."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from pkgutil import iter_modules
from uuid import uuid4

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve
from django.utils import timezone

from console.accounts import actions as accounts
from console.accounts import groups, tokens
from console.accounts.actors import CLI
from console.accounts.roles import SERVICE_PERMISSIONS
from console.audit.models import AuditRecord
from console.projects.actions import follow
from holds.actions import place_hold
from runs.actions import cancel_run
from runs.triggers.actions import create_endpoint
from tests import routes
from tests.projects import Folder, asset
from tests.routes import (
    ADMINS,
    ANY_ADMIN,
    ANYONE,
    CALLERS,
    ENGINEERS,
    NOT_SIGNED_IN,
    OWNERS,
    RANKS,
    SHOP,
    SHOP_ADMINS,
    SIGNED_IN,
    VIEWERS,
    Row,
    get,
    get_and_post,
    post,
)
from tests.runs.backfills import daily
from tests.servers import PASSWORD

FEATURES = [import_module(f"tests.routes.{module.name}") for module in iter_modules(routes.__path__)]
DAILY = f"{SHOP}/pipelines/daily"
NEW_PASSWORD = "another password for tests"

ROUTES = [
    *(row for feature in FEATURES for row in feature.ROUTES),
    *get("/healthz", ANYONE),
    *get("/readyz", ANYONE),
    *get_and_post("/sign-in/", ANYONE, username="colleague", password=PASSWORD),
    *post("/theme/", ANYONE, theme="dark"),
    *post("/oauth/token", ANYONE, grant_type="client_credentials", client_id="ci", client_secret="{secret}"),
    *post("/sign-out/", SIGNED_IN),
    *get("/", SIGNED_IN),
    *get("/notices/", SIGNED_IN),
    # Pipelines and tables
    *get(f"{SHOP}/", VIEWERS),
    *get(f"{SHOP}/notices/", VIEWERS),
    *get(f"{SHOP}/pipelines/", VIEWERS),
    *get(f"{SHOP}/pipelines/takings/", VIEWERS),
    *get(f"{SHOP}/pipelines/takings/spec/", VIEWERS),
    *get(f"{SHOP}/pipelines/takings/files/", VIEWERS),
    *get(f"{SHOP}/pipelines/takings/files/DESIGN.md", ENGINEERS),
    *get(f"{SHOP}/pipelines/takings/design/", ENGINEERS),
    *get(f"{SHOP}/revisions/", VIEWERS),
    *post(f"{SHOP}/revisions/sync/", ENGINEERS),
    *get(f"{SHOP}/tables/", VIEWERS),
    *get(f"{SHOP}/tables/gold.sales.takings/", VIEWERS),
    # Runs
    *get_and_post(f"{SHOP}/pipelines/takings/start/", ENGINEERS, assets="gold.sales.takings"),
    *get(f"{SHOP}/runs/", VIEWERS),
    *post(f"{SHOP}/runs/cancel/", ENGINEERS, run="{run}"),
    *get("/runs/{run}/", VIEWERS),
    *post("/runs/{run}/cancel/", ENGINEERS),
    *get_and_post("/runs/{ended_run}/repair/", ENGINEERS, key="k"),
    # Schedules, backfills and triggers
    *get(f"{DAILY}/schedule/", VIEWERS),
    *post(f"{DAILY}/schedule/pause/", ENGINEERS),
    *post(f"{DAILY}/schedule/resume/", ENGINEERS),
    *get(f"{DAILY}/partitions/", VIEWERS),
    *get_and_post(f"{DAILY}/backfill/", ENGINEERS, partitionKeys="2024-01-09"),
    *get("/backfills/{backfill}/", VIEWERS),
    *post("/backfills/{draft}/confirm/", ENGINEERS, digest="{digest}"),
    *post("/backfills/{backfill}/cancel/", ENGINEERS),
    *post("/backfills/{backfill}/resume/", ENGINEERS),
    *get(f"{DAILY}/triggers/", VIEWERS),
    *get_and_post(f"{DAILY}/triggers/unused/new/", SHOP_ADMINS),
    *get_and_post(f"{DAILY}/triggers/landed/rotate/", SHOP_ADMINS, replacing="1", overlap="0"),
    *post(f"{DAILY}/triggers/landed/enable/", SHOP_ADMINS),
    *post(f"{DAILY}/triggers/landed/disable/", SHOP_ADMINS),
    *get_and_post(f"{DAILY}/triggers/landed/delete/", SHOP_ADMINS),
    # A delivery's only credential is its signature, so no caller here is let in.
    *post("/webhooks/{endpoint}", frozenset()),
    # Holds
    *get("/holds/", SIGNED_IN),
    *get_and_post(f"{SHOP}/hold/", ENGINEERS, scope="project", reason="Bad data", duration="1h"),
    *post(f"{SHOP}/hold/", ADMINS, scope="organisation", reason="Bad", duration="1h", refused_by_form=True),
    *get("/holds/{hold}/", VIEWERS),
    *post("/holds/{hold}/", SHOP_ADMINS, password=PASSWORD),
    # One's own account
    *get("/account/", SIGNED_IN),
    *get_and_post(
        "/account/password/",
        SIGNED_IN,
        password=PASSWORD,
        new_password=NEW_PASSWORD,
        repeated_password=NEW_PASSWORD,
    ),
    *get_and_post("/account/tokens/new/", SIGNED_IN, name="laptop", lifetime="7"),
    *get_and_post("/tokens/{viewers_token}/revoke/", ADMINS | {"viewer"}),
    *post("/tokens/{owners_token}/revoke/", OWNERS),
    *get_and_post("/tokens/{services_token}/revoke/", SHOP_ADMINS),
    # People, groups and roles
    *get("/admin/", ANY_ADMIN),
    *get("/admin/people/", ADMINS),
    *get_and_post("/admin/people/new/", ADMINS, username="newcomer", role="viewer", project="*"),
    *post("/admin/people/new/", OWNERS, username="newcomer", role="owner", project="*", refused_by_form=True),
    *get_and_post("/admin/people/{colleague}/", ADMINS, role="engineer", project="shop"),
    *post("/admin/people/{founder}/", OWNERS, role="viewer", project="*", refused_by_form=True),
    *get_and_post("/admin/people/{colleague}/password/", ADMINS),
    *get_and_post("/admin/people/{founder}/password/", OWNERS),
    *get_and_post("/admin/people/{colleague}/disable/", ADMINS),
    *get_and_post("/admin/people/{founder}/disable/", OWNERS),
    *get_and_post("/admin/people/{leaver}/enable/", ADMINS),
    *get("/admin/groups/", ADMINS),
    *get_and_post("/admin/groups/new/", ADMINS, name="sales"),
    *get_and_post("/admin/groups/{group}/", ADMINS, member="viewer"),
    *post("/admin/groups/{group}/", ADMINS, role="admin", project="*"),
    *post("/admin/groups/{group}/members/{colleague}/remove/", ADMINS),
    *get_and_post("/admin/groups/{group}/delete/", ADMINS),
    *get("/admin/roles/", ANY_ADMIN),
    *post("/admin/roles/", SHOP_ADMINS, holder="viewer", role="admin", project="shop", refused_by_form=True),
    *post("/admin/roles/", ADMINS, holder="viewer", role="viewer", project="*", refused_by_form=True),
    *post("/admin/roles/", OWNERS, holder="viewer", role="owner", project="*", refused_by_form=True),
    *post("/admin/roles/{colleagues_role}/revoke/", SHOP_ADMINS),
    *post("/admin/roles/{founders_role}/revoke/", OWNERS),
    # Service principals
    *get("/admin/services/", ANY_ADMIN),
    *get("/admin/services/new/", ANY_ADMIN),
    *(
        Row("POST", "/admin/services/new/", allowed, form, refused_by_form=True)
        for project, allowed in (("shop", SHOP_ADMINS), ("*", ADMINS))
        for form in [{"name": "nightly", "project": project, "permissions": "run.read", "lifetime": "7"}]
    ),
    *get("/admin/services/{service}/", SHOP_ADMINS),
    *get_and_post("/admin/services/{service}/secrets/new/", SHOP_ADMINS, lifetime="7"),
    *get_and_post("/admin/services/{service}/delete/", SHOP_ADMINS),
    # Projects, workers, rates and the audit log
    *get("/admin/projects/", ANY_ADMIN),
    *get_and_post("/admin/projects/new/", ADMINS, source="{folder}"),
    *get_and_post("/admin/projects/shop/dev/", ADMINS, source="{folder}"),
    *get("/admin/workers/", ANY_ADMIN),
    *get_and_post("/admin/rates/", ADMINS, duckdb="0.04", spark="0.2"),
    *get("/admin/audit/", ANY_ADMIN),
    *get("/admin/audit/export/", ANY_ADMIN),
]


@pytest.fixture
def world(shop, person, tmp_path):
    """One of everything that an address can name, all of it the shop's. Returns what fills in the rows."""
    now, project = timezone.now(), shop.project
    shop.table("gold.sales.takings", n="int").pipeline("takings", asset("gold.sales.takings"))
    webhooks = [{"name": "landed"}, {"name": "unused"}]
    daily.declare_daily(shop, schedule={"cron": "@daily"}, triggers={"webhooks": webhooks})
    shop.write("pipelines/takings/DESIGN.md", "# Takings").apply()
    draft = daily.start(shop, validate_only=True)
    folder = Folder(tmp_path / "another").path
    elsewhere = follow("elsewhere", "dev", source=str(folder), branch="", actor=CLI).project

    people = {
        rank: person(rank, rank.removeprefix("project-"), None if rank in ADMINS else project).user
        for rank in RANKS
    }
    people["outsider"] = person("outsider", "admin", elsewhere).user
    colleague, leaver = (person(name, "viewer", project).user for name in ("colleague", "leaver"))
    accounts.disable_user(leaver, actor=CLI, now=now)
    founder = person("founder", "owner").user
    group = groups.create_group("finance", actor=CLI)
    groups.add_member(group, colleague, actor=CLI)

    viewers_token, _ = tokens.create_token(people["viewer"], name="laptop", actor=CLI, now=now)
    owners_token, owners_secret = tokens.create_token(founder, name="laptop", actor=CLI, now=now)
    service, secret = tokens.create_service_principal(
        "ci", project=project, permissions=SERVICE_PERMISSIONS, actor=CLI, now=now
    )
    placement = place_hold(project, reason="Takings", duration=timedelta(hours=1), actor=CLI, now=now)
    world = {
        "people": people,
        "bearers": {"service-bearer": secret, "owners-bearer": owners_secret},
        "secret": secret,
        "folder": folder,
        "ended_run": cancel_run(shop.start("takings"), actor=CLI, now=now)[0].pk,
        "run": shop.start("takings").pk,
        "draft": draft.pk,
        "digest": draft.digest,
        "backfill": daily.cancel(daily.start(shop)).pk,
        "endpoint": create_endpoint(shop.get("daily"), "landed", actor=CLI, now=now)[0].pk,
        "hold": placement.hold.pk,
        "colleague": colleague.pk,
        "colleagues_role": colleague.grants.get().pk,
        "leaver": leaver.pk,
        "founder": founder.pk,
        "founders_role": founder.grants.get().pk,
        "group": group.pk,
        "service": service.pk,
        "viewers_token": viewers_token.pk,
        "owners_token": owners_token.pk,
        "services_token": service.tokens.get().pk,
    }
    for feature in FEATURES:
        if hasattr(feature, "add_to"):
            feature.add_to(world, shop)
    return world


def attempt(caller, row, world):
    """The response, its text, and what was recorded. All is undone, so every row meets the same world."""
    bearer = world["bearers"].get(caller)
    client = Client(headers={"Authorization": f"Bearer {bearer}"} if bearer else {})
    form = {name: value.format_map(world) for name, value in row.form.items()}
    with transaction.atomic():
        if caller in world["people"]:
            client.force_login(world["people"][caller])
        newest = AuditRecord.objects.latest("pk").pk
        response = getattr(client, row.method.lower())(row.path.format_map(world), form)
        text = response.getvalue().decode()
        recorded = set(AuditRecord.objects.filter(pk__gt=newest).values_list("action", flat=True))
        transaction.set_rollback(True)
    return response, text, recorded


def fault(caller, row, world):
    """What is wrong with the answer that this caller gets, or None."""
    response, text, recorded = attempt(caller, row, world)
    status = response.status_code
    sent_to_sign_in = response.get("Location", "").startswith("/sign-in/?next=")
    if caller == "outsider" and "takings" in text.lower() and "takings" not in row.path:
        return "shows another project's data"
    if caller in row.allowed:
        return None if status in (200, 302) and not sent_to_sign_in else f"refused with {status}"
    if changes := recorded - {"user.step_up"}:
        return f"recorded {changes}"
    if not row.allowed:
        return None if status == 401 else f"answered {status} without a signature"
    if caller in NOT_SIGNED_IN:
        return None if sent_to_sign_in else f"answered {status} without a sign-in"
    if caller == "outsider" and not row.path.startswith("/admin/"):
        return None if status == 404 else f"answered {status}, which tells that it exists"
    return None if status in (403, 404) or (status == 400 and row.refused_by_form) else f"answered {status}"


@pytest.mark.parametrize("caller", CALLERS)
def test_each_route_serves_those_it_should_and_refuses_the_rest(caller, world):
    faults = [
        (row.method, row.path, row.form, found) for row in ROUTES if (found := fault(caller, row, world))
    ]
    assert faults == []


def route_of(path):
    some_ids = defaultdict(
        lambda: 1, **dict.fromkeys(["run", "ended_run", "hold", "backfill", "draft"], uuid4())
    )
    return resolve(path.format_map(some_ids)).route


def routes_in(patterns, prefix=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from routes_in(pattern.url_patterns, prefix + str(pattern.pattern))
        elif pattern.name != "run-service":  # the API's own test tries each of its calls
            yield prefix + str(pattern.pattern)


def test_every_route_has_a_row():
    assert set(routes_in(get_resolver().url_patterns)) == {route_of(row.path) for row in ROUTES}


def test_no_private_route_serves_a_method_that_has_no_row(world):
    tried = {(row.method, route_of(row.path)) for row in ROUTES}
    untried = [
        Row(method, row.path, OWNERS)
        for row in ROUTES
        for method in ("GET", "POST")
        if row.allowed != ANYONE and (method, route_of(row.path)) not in tried
    ]
    assert untried
    assert [row for row in untried if attempt("owner", row, world)[0].status_code != 405] == []


@pytest.mark.parametrize("name", ["shop", "dev", "takings", "daily", "landed"])
def test_a_nul_in_an_address_is_not_found(world, name):
    damaged = [replace(row, path=row.path.replace(name, "%00")) for row in ROUTES if name in row.path]
    assert {attempt("owner", row, world)[0].status_code for row in damaged} == {404}
