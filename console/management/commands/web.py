from contextlib import suppress
from typing import Any

from django.core.management.base import CommandParser

from console import wsgi
from console.commands import ProductionCommand
from console.greeting import how_to_sign_in


class Command(ProductionCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--host", default="127.0.0.1", help="the address to listen on; default: 127.0.0.1"
        )
        parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 picks a free one")

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        with suppress(KeyboardInterrupt), wsgi.listen(host, port) as listener:
            server = wsgi.server_on(listener)
            self.say(f"Console  http://{host}:{listener.getsockname()[1]}/\nSign in  {how_to_sign_in()}")
            server.run()
