import pytest

from console.accounts import actions, groups
from console.accounts.actors import CLI, Actor
from console.accounts.roles import Permission
from console.audit.models import AuditRecord
from console.errors import AlreadyExists, InvalidArgument, NotFound, PermissionDenied


@pytest.fixture
def finance(shop):
    group = groups.create_group("finance", actor=CLI)
    actions.grant_role(group, "engineer", shop.project, actor=CLI)
    return group


def can_run(actor, shop):
    return Actor.of_user(actor.user).can(Permission.RUN, shop.project)


def test_a_member_holds_the_groups_roles_until_they_leave(shop, finance, admin, viewer):
    groups.add_member(finance, viewer.user, actor=admin)
    assert can_run(viewer, shop)
    groups.remove_member(finance, viewer.user, actor=admin)
    assert not can_run(viewer, shop)


def test_a_groups_lesser_role_takes_nothing_from_a_member(shop, finance, engineer):
    actions.grant_role(finance, "viewer", shop.project, actor=CLI)
    groups.add_member(finance, engineer.user, actor=CLI)
    assert can_run(engineer, shop)


def test_deleting_a_group_ends_its_roles_and_tells_the_projects_log(shop, finance, viewer):
    groups.add_member(finance, viewer.user, actor=CLI)
    groups.delete_group(finance, actor=CLI)
    assert not can_run(viewer, shop)
    assert AuditRecord.objects.get(action="role.revoke", project="shop").target == "group:finance"


def test_adding_a_member_twice_is_recorded_once(finance, viewer):
    for _ in range(2):
        groups.add_member(finance, viewer.user, actor=CLI)
    assert AuditRecord.objects.get(action="group.add_member").detail == {"member": viewer.name}


def test_a_projects_admin_cannot_reach_another_project_through_a_group(shop, finance, outsider):
    with pytest.raises(PermissionDenied):
        groups.add_member(finance, outsider.user, actor=outsider)
    with pytest.raises(NotFound):
        actions.grant_role(finance, "admin", shop.project, actor=outsider)
    assert not can_run(outsider, shop)


def test_a_group_cannot_be_an_owner(finance):
    with pytest.raises(InvalidArgument, match="cannot be an owner"):
        actions.grant_role(finance, "owner", None, actor=CLI)


@pytest.mark.parametrize("name", ["", "Finance", "a b", "group:a", "-a", "a\n", "a" * 64])
def test_a_groups_name_is_one_plain_word(home, name):
    with pytest.raises(InvalidArgument):
        groups.create_group(name, actor=CLI)


def test_two_groups_cannot_share_a_name(finance):
    with pytest.raises(AlreadyExists):
        groups.create_group("finance", actor=CLI)
