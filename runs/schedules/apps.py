from django.apps import AppConfig


class SchedulesConfig(AppConfig):
    name = "runs.schedules"

    def ready(self) -> None:
        from runs.schedules import receivers  # noqa: F401
