"""One's own account, and revoking any token."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from console.accounts import actions, tokens
from console.accounts.models import Token, User
from console.accounts.queries import grants_of, tokens_of, visible_tokens
from console.accounts.sessions import step_up
from console.administration.forms import PasswordForm, TokenForm
from console.administration.pages import ask, form_view, paged, posted, refusal_shown_on, show, show_once
from console.pages import PageRequest


@require_safe
def account(request: PageRequest) -> HttpResponse:
    me = _me(request)
    return show(request, "account", grants=grants_of(me), page=paged(request, tokens_of(me, now=request.now)))


@form_view
def change_password(request: PageRequest) -> HttpResponse:
    form = PasswordForm(posted(request))
    if form.is_valid():
        with refusal_shown_on(form):
            actor = step_up(request, form.cleaned_data["password"], now=request.now)
            actions.change_own_password(form.cleaned_data["new_password"], actor=actor)
            update_session_auth_hash(request, _me(request))
            messages.success(request, "Password changed. Your other browsers are signed out.")
            return redirect("account")
    return show(request, "change_password", form=form)


@form_view
def new_token(request: PageRequest) -> HttpResponse:
    form = TokenForm(posted(request))
    if form.is_valid():
        with refusal_shown_on(form):
            token, secret = tokens.create_token(
                _me(request), **form.cleaned_data, actor=request.actor, now=request.now
            )
            return show_once(request, "token_shown", secret, token=token, back=reverse("account"))
    return show(request, "new_token", form=form)


@form_view
def revoke_token(request: PageRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(visible_tokens(request.actor), pk=token_id)
    noun = "secret" if token.service else "token"
    back = _page_of_holder(request, token)
    if request.method != "POST":
        return ask(
            request,
            f"Revoke the {noun} that ends in {token.ending}?",
            consequence=f"Whatever uses it can no longer call the API as {token.holder}.",
            button=f"Revoke {noun}",
            back=back,
        )
    tokens.revoke_token(token, actor=request.actor, now=request.now)
    messages.success(request, f"The {noun} is revoked.")
    return redirect(back)


def _page_of_holder(request: PageRequest, token: Token) -> str:
    return reverse("account") if token.user == request.actor.user else token.holder.get_absolute_url()


def _me(request: PageRequest) -> User:
    assert request.actor.user is not None
    return request.actor.user
