"""Groups of people. A member holds every role of the group."""

from django.db import transaction

from console.accounts.actors import Actor
from console.accounts.models import Group, User
from console.accounts.names import check_name
from console.accounts.roles import PERMISSIONS, Permission
from console.audit.actions import record
from console.errors import AlreadyExists


@transaction.atomic
def create_group(name: str, *, actor: Actor) -> Group:
    actor.require(Permission.MANAGE, None)
    check_name(name)
    group, created = Group.objects.get_or_create(name=name)
    if not created:
        raise AlreadyExists(f"There is already a group named {name}. Choose another name.")
    record(actor, "group.create", None, str(group))
    return group


@transaction.atomic
def delete_group(group: Group, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE, None)
    # A project's admins see only their project's records, and should learn that a role there has gone.
    for grant in group.grants.select_related("project"):
        record(actor, "role.revoke", grant.project, str(group), role=grant.role)
    members = sorted(group.members.values_list("username", flat=True))
    record(actor, "group.delete", None, str(group), members=members)
    group.delete()


@transaction.atomic
def add_member(group: Group, user: User, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE, None)
    for grant in group.grants.select_related("project"):
        actor.require_all(PERMISSIONS[grant.role], grant.project)
    if not group.members.contains(user):
        group.members.add(user)
        record(actor, "group.add_member", None, str(group), member=user.username)


@transaction.atomic
def remove_member(group: Group, user: User, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE, None)
    if group.members.contains(user):
        group.members.remove(user)
        record(actor, "group.remove_member", None, str(group), member=user.username)
