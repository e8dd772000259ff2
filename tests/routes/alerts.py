from django.utils import timezone

from console.accounts.actors import CLI
from runs.alerts.actions import add_channel
from runs.alerts.models import Channel, Incident
from runs.alerts.watching import look_for_incidents
from tests.routes import ADMINS, ANY_ADMIN, SHOP_ADMINS, SIGNED_IN, VIEWERS, get, get_and_post, post

FORM = {"name": "more", "url": "json://127.0.0.1/unused", "kinds": "run_failed"}

ROUTES = [
    *get("/incidents/", SIGNED_IN),
    *get("/incidents/{incident}/", VIEWERS),
    *get("/admin/channels/", ANY_ADMIN),
    *get("/admin/channels/new/", ANY_ADMIN),
    *post("/admin/channels/new/", SHOP_ADMINS, refused_by_form=True, scope="shop", **FORM),
    *post("/admin/channels/new/", ADMINS, refused_by_form=True, scope="*", **FORM),
    *get("/admin/channels/{channel}/", SHOP_ADMINS),
    *get("/admin/channels/{wide_channel}/", ADMINS),
    *get_and_post("/admin/channels/{channel}/change/", SHOP_ADMINS, scope="shop/dev", **FORM),
    *post("/admin/channels/{channel}/change/", ADMINS, refused_by_form=True, scope="*", **FORM),
    *post("/admin/channels/{channel}/test/", SHOP_ADMINS),
    *get_and_post("/admin/channels/{channel}/delete/", SHOP_ADMINS),
]


def add_to(world, shop):
    now = timezone.now()
    world["channel"] = add_channel("takings", url=FORM["url"], scope=shop.project, actor=CLI, now=now).pk
    world["wide_channel"] = add_channel("everyone", url=FORM["url"], actor=CLI, now=now).pk
    Channel.objects.update(sealed_url="")  # so that a test is sent nowhere
    look_for_incidents(now)
    world["incident"] = Incident.objects.get(kind="hold_placed").pk
