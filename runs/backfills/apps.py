from django.apps import AppConfig


class BackfillsConfig(AppConfig):
    name = "runs.backfills"

    def ready(self) -> None:
        from runs.backfills import receivers  # noqa: F401
