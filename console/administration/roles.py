from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from console.accounts import actions
from console.accounts.actors import Actor
from console.accounts.models import Group, User
from console.accounts.queries import managed_grants
from console.accounts.roles import PERMISSIONS, SUMMARIES, Permission, Role
from console.administration.forms import GrantForm, RoleForm
from console.administration.pages import form_view, paged, posted, refusal_shown_on, show
from console.errors import FailedPrecondition
from console.pages import PageRequest, return_address


@form_view
def roles(request: PageRequest) -> HttpResponse:
    """A POST grants one."""
    request.actor.require_somewhere(Permission.MANAGE)
    form = GrantForm(request.actor, posted(request))
    if form.is_valid() and granted(request, form.cleaned_data["holder"], form):
        return redirect("roles")
    # A project's admin has no People page, so is offered no list of everyone here either.
    manages_people = request.actor.can(Permission.MANAGE, None)
    people = User.objects.filter(is_active=True).order_by("username")
    return show(
        request,
        "roles",
        page=paged(request, managed_grants(request.actor)),
        form=form,
        manages_people=manages_people,
        holders=[*people, *Group.objects.order_by("name")] if manages_people else [],
        roles=Role.labels,
        matrix=[
            (summary, permission, [permission in PERMISSIONS[role] for role in Role])
            for permission, summary in SUMMARIES.items()
        ],
    )


@require_POST
def revoke(request: PageRequest, grant_id: int) -> HttpResponse:
    request.actor.require_somewhere(Permission.MANAGE)
    grant = get_object_or_404(managed_grants(request.actor), pk=grant_id)
    try:
        actions.revoke_role(grant.holder, grant.project, actor=request.actor)
    except FailedPrecondition as refusal:
        messages.error(request, refusal.message)
    else:
        messages.success(request, f"{grant.holder} is no longer {grant}.")
    assert request.actor.user is not None
    if Actor.of_user(request.actor.user).permissions != request.actor.permissions:
        return redirect("account")  # the page that they came from may now be closed to them
    return redirect(return_address(request, "roles"))


def granted(request: PageRequest, holder: User | Group, form: RoleForm) -> bool:
    """Grant the role that a valid form names. If that is refused, the form says why."""
    role, project = form.cleaned_data["role"], form.cleaned_data["project"]
    with refusal_shown_on(form):
        actions.grant_role(holder, role, project, actor=request.actor)
        messages.success(request, f"{holder} is now {role} of {project or 'the organisation'}.")
    return not form.errors
