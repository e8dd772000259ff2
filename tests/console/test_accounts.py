from datetime import timedelta

import pytest
from django.utils import timezone

from console.accounts import actions, sessions
from console.accounts.models import User
from console.accounts.roles import Permission
from console.audit.models import AppendOnly, AuditRecord
from console.errors import InvalidArgument, PermissionDenied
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
