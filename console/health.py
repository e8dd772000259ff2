"""Answers for a load balancer or a container's supervisor."""

import logging
from collections.abc import Callable

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path

logger = logging.getLogger(__name__)


def healthz(request: HttpRequest) -> HttpResponse:
    """The process answers. A restart would not bring a database back, so none is asked."""
    return JsonResponse({"status": "ok"})


def readyz(request: HttpRequest) -> HttpResponse:
    """Only the database decides: without the broker, starts are still accepted and holds still hold."""
    database = _database_answers()
    checks = (
        {"database": database}
        if settings.IS_EMBEDDED
        else {"database": database, "broker": _broker_answers()}
    )
    return JsonResponse(
        {
            name: "ok" if answers else "unavailable"
            for name, answers in {"status": database, **checks}.items()
        },
        status=200 if database else 503,
    )


urlpatterns = [path("healthz", healthz, name="healthz"), path("readyz", readyz, name="readyz")]


def answer_probes(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """The first middleware, because a probe comes by plain HTTP, to a bare address, from nobody."""
    views = {f"/{route.pattern}": route.callback for route in urlpatterns}
    return lambda request: views.get(request.path_info, get_response)(request)


def _database_answers() -> bool:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError as error:
        logger.warning("The database did not answer: %s", error)
        return False
    return True


def _broker_answers() -> bool:
    import redis

    try:
        with redis.Redis.from_url(
            settings.BROKER_URL, socket_timeout=1, socket_connect_timeout=1, retry=None
        ) as broker:
            return bool(broker.ping())
    except redis.RedisError as error:
        logger.warning("The broker did not answer: %s", error)
        return False
