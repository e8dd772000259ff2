from django.conf import settings

from console.projects.models import Environment
from pipelines.plane.orders import Lake, S3Access


def lake_of(environment: Environment) -> Lake:
    return lake_at(f"{environment.project.slug}/{environment.name}")


def lake_at(folder: str) -> Lake:
    storage_url = settings.LAKE_URL or f"file://{settings.HOME}/lake"
    if settings.DATABASE_URL:
        catalog_url = f"postgresql+psycopg://{settings.DATABASE_URL.partition('://')[2]}"
    else:
        catalog_url = f"sqlite:///{settings.HOME}/lake/{folder}/catalog.sqlite3"
    return Lake(
        catalog_name=folder.replace("/", "."),
        catalog_url=catalog_url,
        storage_url=f"{storage_url}/{folder}",
        s3=S3Access(**settings.S3) if storage_url.startswith("s3://") else None,
    )
