from django.utils import timezone

from pipelines.spec.streams.definition import Definition
from runs.streams.models import Stream
from tests.routes import ENGINEERS, SHOP, VIEWERS, get, post

ROUTES = [
    *get(f"{SHOP}/streams/", VIEWERS),
    *get(f"{SHOP}/streams/takings/", VIEWERS),
    *post(f"{SHOP}/streams/takings/start/", ENGINEERS),
    *post(f"{SHOP}/streams/takings/stop/", ENGINEERS),
]


def add_to(world, shop):
    definition = Definition("takings", "FROM takings", "file:///takings.ndjson").to_json()
    Stream.objects.create(
        name="takings", environment=shop.environment, stored_definition=definition, created_at=timezone.now()
    )
