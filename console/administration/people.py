from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_safe

from console.accounts import actions
from console.accounts.models import Group, RoleGrant, User
from console.accounts.queries import grants_of, in_order, tokens_of
from console.accounts.roles import Permission
from console.administration.forms import PersonForm, RoleForm
from console.administration.pages import ask, form_view, paged, posted, refusal_shown_on, show, show_once
from console.administration.roles import granted
from console.pages import PageRequest, search_text


@require_safe
def people(request: PageRequest) -> HttpResponse:
    request.actor.require(Permission.MANAGE, None)
    search = search_text(request)
    users = User.objects.filter(username__icontains=search).prefetch_related(
        Prefetch("grants", in_order(RoleGrant.objects.all())),
        Prefetch("groups", Group.objects.order_by("name")),
    )
    page = paged(request, users.order_by("-is_active", "username"))
    return show(request, "people", part="live", page=page, search=search)


@form_view
def new_person(request: PageRequest) -> HttpResponse:
    request.actor.require(Permission.MANAGE, None)
    form = PersonForm(request.actor, posted(request))
    if form.is_valid():
        with refusal_shown_on(form):
            password = actions.random_password()
            user = actions.add_user(**form.cleaned_data, password=password, actor=request.actor)
            return _show_password(request, user, password)
    return show(request, "new_person", form=form)


@form_view
def person(request: PageRequest, user_id: int) -> HttpResponse:
    """A POST grants them a role."""
    request.actor.require(Permission.MANAGE, None)
    user = get_object_or_404(User, pk=user_id)
    form = RoleForm(request.actor, posted(request))
    if form.is_valid() and granted(request, user, form):
        return redirect(user)
    is_owner = user.grants.filter(role="owner").exists()
    return show(
        request,
        "person",
        person=user,
        may_change=not is_owner or request.actor.can(Permission.MANAGE_OWNERS, None),
        grants=grants_of(user),
        groups=user.groups.order_by("name"),
        page=paged(request, tokens_of(user, now=request.now)),
        form=form,
    )


@form_view
def reset_password(request: PageRequest, user_id: int) -> HttpResponse:
    user = _subject(request, user_id)
    if request.method != "POST":
        return ask(
            request,
            f"Reset the password of {user}?",
            consequence="It signs them out and lifts any lock-out. Their tokens keep working. "
            "You get a new password to pass on.",
            button="Reset password",
            back=user.get_absolute_url(),
        )
    password = actions.random_password()
    actions.set_password(user, password, actor=request.actor)
    return _show_password(request, user, password)


@form_view
def disable(request: PageRequest, user_id: int) -> HttpResponse:
    user = _subject(request, user_id)
    if request.method != "POST":
        return ask(
            request,
            f"Disable {user}?",
            consequence="Their password, sessions and tokens stop working at once. "
            "Their roles and groups are kept, in case they come back.",
            button="Disable",
            back=user.get_absolute_url(),
        )
    actions.disable_user(user, actor=request.actor, now=request.now)
    messages.success(request, f"{user} is disabled.")
    return redirect(user)


@form_view
def enable(request: PageRequest, user_id: int) -> HttpResponse:
    user = _subject(request, user_id)
    if request.method != "POST":
        return ask(
            request,
            f"Enable {user}?",
            consequence="They hold their roles and groups again. You get a new password to pass on.",
            button="Enable",
            back=user.get_absolute_url(),
        )
    password = actions.random_password()
    actions.enable_user(user, password=password, actor=request.actor)
    return _show_password(request, user, password)


def _subject(request: PageRequest, user_id: int) -> User:
    request.actor.require(Permission.MANAGE, None)
    user = get_object_or_404(User, pk=user_id)
    actions.require_authority_over(user, actor=request.actor)
    return user


def _show_password(request: PageRequest, user: User, password: str) -> HttpResponse:
    return show_once(request, "password_shown", password, person=user, back=user.get_absolute_url())
