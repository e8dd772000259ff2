"""The drawing of a pipeline's assets and the tables that they read."""

from functools import lru_cache
from uuid import UUID

from pipelines.drawing import Drawing, draw
from pipelines.models import plan_of


@lru_cache(maxsize=256)
def drawing_of(version_id: UUID) -> Drawing:
    plan = plan_of(version_id)
    asset_names = [asset.name for asset in plan.assets]
    sources = [name for name in plan.sources if name not in asset_names]
    edges = (
        (upstream, asset.name)
        for asset in plan.assets
        for upstream in (*asset.depends_on, *(name for name in asset.reads if name in sources))
    )
    return draw({name: len(name) for name in (*asset_names, *sources)}, edges, sources=sources)
