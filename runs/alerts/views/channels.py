from django.conf import settings
from django.contrib import messages
from django.db.models import Count, OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST, require_safe

from console.accounts.roles import Permission
from console.administration.pages import ask, form_view, paged, posted, refusal_shown_on
from console.administration.tabs import tabs_for
from console.errors import Unavailable
from console.pages import PageRequest, render_page
from runs.alerts import actions
from runs.alerts.forms import ChannelForm
from runs.alerts.models import Channel, Message
from runs.alerts.queries import managed_channels

_MESSAGES_SHOWN = 20


@require_safe
def channels(request: PageRequest) -> HttpResponse:
    request.actor.require_somewhere(Permission.MANAGE)
    pending = Message.objects.filter(channel=OuterRef("pk"), status=Message.Status.PENDING)
    waiting = Subquery(pending.values("channel").annotate(count=Count("pk")).values("count"))
    context = {
        "tabs": tabs_for(request.actor),
        "page": paged(request, managed_channels(request.actor).annotate(waiting=waiting)),
        "has_links": bool(settings.PUBLIC_URL),
    }
    return render_page(request, "alerts/channels.html", context)


@form_view
def new_channel(request: PageRequest) -> HttpResponse:
    request.actor.require_somewhere(Permission.MANAGE)
    form = ChannelForm(request.actor, posted(request))
    if form.is_valid():
        with refusal_shown_on(form):
            channel = actions.add_channel(**form.arguments(), actor=request.actor, now=request.now)
            messages.success(request, "The channel is added. Send a test to see that it works.")
            return redirect(channel)
    return _show_form(request, form, None)


@require_safe
def channel(request: PageRequest, channel_id: int) -> HttpResponse:
    channel = _get_channel(request, channel_id)
    context = {
        "channel": channel,
        "recent": channel.messages.defer("body").order_by("-pk")[:_MESSAGES_SHOWN],
        "waiting": channel.messages.filter(status=Message.Status.PENDING).count(),
    }
    return render_page(request, "alerts/channel.html", context, part="live")


@form_view
def change_channel(request: PageRequest, channel_id: int) -> HttpResponse:
    channel = _get_channel(request, channel_id)
    form = ChannelForm(request.actor, posted(request), channel)
    if form.is_valid():
        with refusal_shown_on(form):
            actions.change_channel(channel, **form.arguments(), actor=request.actor, now=request.now)
            messages.success(request, "The channel is saved.")
            return redirect(channel)
    return _show_form(request, form, channel)


@require_POST
def send_test(request: PageRequest, channel_id: int) -> HttpResponse:
    channel = _get_channel(request, channel_id)
    try:
        actions.send_test(channel, actor=request.actor, now=request.now)
    except Unavailable:
        messages.error(request, "The test was not sent.")  # the page says why
    else:
        messages.success(request, "The service accepted the test. Check that it has arrived.")
    return redirect(channel)


@form_view
def delete_channel(request: PageRequest, channel_id: int) -> HttpResponse:
    channel = _get_channel(request, channel_id)
    if request.method != "POST":
        return ask(
            request,
            f"Delete the channel {channel}?",
            consequence="Its URL is forgotten, and messages that wait for it are not sent.",
            button="Delete channel",
            back=channel.get_absolute_url(),
        )
    actions.delete_channel(channel, actor=request.actor)
    messages.success(request, f"The channel {channel} is deleted.")
    return redirect("channels")


def _get_channel(request: PageRequest, channel_id: int) -> Channel:
    request.actor.require_somewhere(Permission.MANAGE)
    return get_object_or_404(managed_channels(request.actor), pk=channel_id)


def _show_form(request: PageRequest, form: ChannelForm, channel: Channel | None) -> HttpResponse:
    context = {"form": form, "channel": channel}
    return render_page(request, "alerts/channel_form.html", context, status=400 if form.errors else 200)
