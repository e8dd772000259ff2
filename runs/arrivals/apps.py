from django.apps import AppConfig


class ArrivalsConfig(AppConfig):
    name = "runs.arrivals"

    def ready(self) -> None:
        from runs.arrivals import receivers  # noqa: F401
