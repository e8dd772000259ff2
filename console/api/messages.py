"""The generated messages under a short name: `from console.api import messages`."""

from console.api.generated.runninglake.v1.run_service_pb import *  # noqa: F403
