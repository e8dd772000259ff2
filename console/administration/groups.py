from django.contrib import messages
from django.db.models import Count, Prefetch
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST, require_safe

from console.accounts import groups as actions
from console.accounts.models import Group, RoleGrant, User
from console.accounts.queries import in_order
from console.accounts.roles import Permission
from console.administration.forms import GroupForm, MemberForm, RoleForm
from console.administration.pages import ask, form_view, paged, posted, refusal_shown_on, show
from console.administration.roles import granted
from console.pages import PageRequest


@require_safe
def groups(request: PageRequest) -> HttpResponse:
    request.actor.require(Permission.MANAGE, None)
    counted = Group.objects.annotate(size=Count("members")).order_by("name")
    with_grants = counted.prefetch_related(Prefetch("grants", in_order(RoleGrant.objects.all())))
    return show(request, "groups", page=paged(request, with_grants))


@form_view
def new_group(request: PageRequest) -> HttpResponse:
    request.actor.require(Permission.MANAGE, None)
    form = GroupForm(posted(request))
    if form.is_valid():
        with refusal_shown_on(form):
            return redirect(actions.create_group(form.cleaned_data["name"], actor=request.actor))
    return show(request, "new_group", form=form)


@form_view
def group(request: PageRequest, group_id: int) -> HttpResponse:
    """A POST adds a member if it names one, and otherwise grants the group a role."""
    group = _get_group(request, group_id)
    adds_member = "member" in request.POST
    member_form = MemberForm(request.POST if adds_member else None)
    role_form = RoleForm(request.actor, None if adds_member else posted(request), for_group=True)
    if member_form.is_valid():
        actions.add_member(group, member_form.cleaned_data["member"], actor=request.actor)
        messages.success(request, f"{member_form.cleaned_data['member']} is in {group.name}.")
        return redirect(group)
    if role_form.is_valid() and granted(request, group, role_form):
        return redirect(group)
    others = User.objects.filter(is_active=True).exclude(groups=group).order_by("username")
    return show(
        request,
        "group",
        group=group,
        grants=in_order(group.grants.all()),
        page=paged(request, group.members.order_by("username")),
        others=others.values_list("username", flat=True),
        member_form=member_form,
        role_form=role_form,
        form=member_form if adds_member else role_form,
    )


@require_POST
def remove_member(request: PageRequest, group_id: int, user_id: int) -> HttpResponse:
    group = _get_group(request, group_id)
    user = get_object_or_404(User, pk=user_id)
    actions.remove_member(group, user, actor=request.actor)
    messages.success(request, f"{user} has left {group.name}.")
    return redirect(group)


@form_view
def delete_group(request: PageRequest, group_id: int) -> HttpResponse:
    group = _get_group(request, group_id)
    if request.method != "POST":
        return ask(
            request,
            f"Delete the group {group.name}?",
            consequence="Its members lose the roles that they hold through it.",
            button="Delete group",
            back=group.get_absolute_url(),
        )
    actions.delete_group(group, actor=request.actor)
    messages.success(request, f"The group {group.name} is deleted.")
    return redirect("groups")


def _get_group(request: PageRequest, group_id: int) -> Group:
    request.actor.require(Permission.MANAGE, None)
    return get_object_or_404(Group, pk=group_id)
