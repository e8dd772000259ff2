"""What a worker or a scheduler checks as it starts, so that it never announces what it cannot do."""

import logging

import redis
from django.conf import settings

from console.errors import FailedPrecondition
from pipelines.lakes import lake_at
from pipelines.plane.failures import LakeUnavailable
from pipelines.plane.storage import open_storage

logger = logging.getLogger(__name__)


def check_broker_and_lake() -> None:
    _check_broker()
    try:
        storage = open_storage(lake_at(".probe"))
        storage.write(storage.url("probe"), b"")
        storage.read(storage.url("probe"))
    except (OSError, LakeUnavailable) as error:
        credentials = ", and the AWS_ variables" if settings.LAKE_URL.startswith("s3://") else ""
        cause = str(error).rstrip(".")
        raise FailedPrecondition(
            f"Cannot use the lake: {cause}. Check HEADRACE_LAKE_URL{credentials}."
        ) from None


def _check_broker() -> None:
    try:
        with redis.Redis.from_url(settings.BROKER_URL, socket_timeout=5, retry=None) as broker:
            broker.ping()
    except (redis.AuthenticationError, redis.ResponseError) as error:
        cause = str(error).rstrip(".")
        raise FailedPrecondition(f"The broker refused us: {cause}. Check HEADRACE_BROKER_URL.") from None
    except redis.RedisError as error:
        logger.warning("The broker does not answer yet, and will be tried again: %s", error)
