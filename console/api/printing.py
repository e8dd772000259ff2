"""Messages as a command's `--json` prints them."""

import json
from collections.abc import Sequence

from protobuf import Message, message_to_json_value


def as_json(printed: Message | Sequence[Message]) -> str:
    """All ASCII, so that no character of a user's data can drive the terminal."""
    if isinstance(printed, Message):
        return json.dumps(message_to_json_value(printed), indent=2)
    return json.dumps([message_to_json_value(message) for message in printed], indent=2)
