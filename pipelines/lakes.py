from django.conf import settings

from console.projects.models import Environment
from pipelines.plane.orders import Lake


def lake_of(environment: Environment) -> Lake:
    folder = f"{environment.project.slug}/{environment.name}"
    return Lake(
        catalog_name=f"{environment.project.slug}.{environment.name}",
        catalog_url=f"sqlite:///{settings.HOME}/lake/{folder}/catalog.sqlite3",
        storage_url=f"{settings.LAKE_URL}/{folder}",
    )
