from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from console.accounts import actions, sessions
from console.accounts.actors import CLI, Actor
from console.accounts.models import RoleGrant, User
from console.accounts.roles import Permission
from console.audit.models import AppendOnly, AuditRecord
from console.errors import FailedPrecondition, InvalidArgument, PermissionDenied, Refusal
from tests.servers import PASSWORD


def test_a_role_in_a_project_gives_nothing_elsewhere(shop, engineer, outsider):
    assert engineer.can(Permission.RUN, shop.project)
    assert not engineer.can(Permission.READ, None)
    assert not outsider.can(Permission.READ, shop.project)


def test_only_an_owner_grants_removes_or_takes_over_an_owner(person, admin):
    owner = person("an-owner", "owner")
    with pytest.raises(PermissionDenied):
        actions.grant_role(admin.user, "owner", None, actor=admin)
    with pytest.raises(PermissionDenied):
        actions.grant_role(owner.user, "viewer", None, actor=admin)
    with pytest.raises(PermissionDenied):
        actions.set_password(owner.user, "known to the admin", actor=admin)
    actions.grant_role(admin.user, "owner", None, actor=owner)
    assert admin.user.grants.get().role == "owner"


def test_only_an_owner_disables_or_removes_an_owner_even_of_one_project(person, admin, shop):
    owner = person("an-owner", "owner", shop.project)
    for attempt in (
        lambda: actions.disable_user(owner.user, actor=admin, now=timezone.now()),
        lambda: actions.revoke_role(owner.user, shop.project, actor=admin),
        lambda: actions.set_password(owner.user, "known to the admin", actor=admin),
    ):
        with pytest.raises(PermissionDenied, match="only an owner"):
            attempt()


def test_the_last_enabled_owner_cannot_be_removed_demoted_or_disabled(person):
    last, gone = person("an-owner", "owner"), person("a-former-owner", "owner")
    actions.disable_user(gone.user, actor=last, now=timezone.now())
    for attempt in (
        lambda: actions.revoke_role(last.user, None, actor=last),
        lambda: actions.grant_role(last.user, "admin", None, actor=last),
        lambda: actions.disable_user(last.user, actor=CLI, now=timezone.now()),
    ):
        with pytest.raises(FailedPrecondition, match="last owner"):
            attempt()


def test_two_owners_who_remove_each_other_at_once_leave_one(person):
    first, second = person("an-owner", "owner"), person("another-owner", "owner")
    together = Barrier(2)

    def attempt(change):
        together.wait()
        try:
            return change()
        except Refusal as refusal:
            return refusal
        finally:
            connection.close()

    changes = (
        lambda: actions.revoke_role(first.user, None, actor=second),
        lambda: actions.disable_user(second.user, actor=first, now=timezone.now()),
    )
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(attempt, changes)).count(None) == 1
    assert RoleGrant.objects.filter(role="owner", user__is_active=True).count() == 1


def test_a_projects_admin_grants_roles_there_but_takes_over_nobody(person, shop, viewer):
    local = person("a-local-admin", "admin", shop.project)
    actions.grant_role(viewer.user, "admin", shop.project, actor=local)
    assert Actor.of_user(viewer.user).can(Permission.MANAGE, shop.project)
    for attempt in (
        lambda: actions.grant_role(local.user, "viewer", None, actor=local),
        lambda: actions.grant_role(local.user, "owner", shop.project, actor=local),
        lambda: actions.set_password(viewer.user, "known to the admin", actor=local),
        lambda: actions.disable_user(viewer.user, actor=local, now=timezone.now()),
    ):
        with pytest.raises(PermissionDenied):
            attempt()


def test_an_admin_cannot_change_their_own_password_without_the_old_one(admin):
    with pytest.raises(FailedPrecondition):
        actions.set_password(admin.user, "chosen by a passer-by", actor=admin)
    with pytest.raises(PermissionDenied):
        actions.change_own_password("chosen by a passer-by", actor=admin)


def test_a_disabled_first_owner_gets_no_password_at_start(person, monkeypatch):
    monkeypatch.delenv("HEADRACE_ADMIN_PASSWORD", raising=False)
    first, second = person("admin", "owner"), person("an-owner", "owner")
    actions.disable_user(first.user, actor=second, now=timezone.now())
    assert actions.give_owner_a_password() is None


def test_the_first_owners_random_password_is_shown_once(home, monkeypatch):
    monkeypatch.delenv("HEADRACE_ADMIN_PASSWORD", raising=False)
    actions.ensure_owner()
    password = actions.give_owner_a_password()
    assert User.objects.get(username="admin", grants__role="owner").check_password(password)
    assert actions.give_owner_a_password() is None


def test_step_up_takes_the_right_password_and_lasts_five_minutes(admin, rf):
    request, now = rf.post("/"), timezone.now()
    request.user, request.session = admin.user, {}
    with pytest.raises(InvalidArgument):
        sessions.step_up(request, "wrong", now=now)
    assert not sessions.actor_of(request, now=now).stepped_up
    sessions.step_up(request, PASSWORD, now=now)
    assert sessions.actor_of(request, now=now + timedelta(seconds=299)).stepped_up
    assert not sessions.actor_of(request, now=now + timedelta(seconds=301)).stepped_up


def test_an_audit_record_cannot_be_changed_or_removed(admin):
    record, records = AuditRecord.objects.first(), AuditRecord.objects.all()
    for change in (record.save, record.delete, records.delete, lambda: records.update(target="")):
        with pytest.raises(AppendOnly):
            change()
