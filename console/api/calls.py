"""Which calls the service declares, and which function answers each.

Every module in `settings.RPC_MODULES` has `CALLS`, which maps a call's name to a function
`(request, *, actor, now) -> response`. A declared call that no module lists is not built.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from django.conf import settings
from protobuf import DescMethod, Message
from protobuf.wkt.google.protobuf.descriptor_pb import MethodOptions

from console.api import messages

Handler = Callable[..., Message]

(SERVICE,) = messages.desc().services
METHODS = {method.name: method for method in SERVICE.methods}


def only_reads(method: DescMethod) -> bool:
    return method.idempotency == MethodOptions.IdempotencyLevel.NO_SIDE_EFFECTS


@cache
def handlers() -> dict[str, Handler]:
    return {
        name: handler
        for module in settings.RPC_MODULES
        for name, handler in import_module(module).CALLS.items()
    }
