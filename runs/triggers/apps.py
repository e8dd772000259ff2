from django.apps import AppConfig


class TriggersConfig(AppConfig):
    name = "runs.triggers"

    def ready(self) -> None:
        from runs.triggers import receivers  # noqa: F401
