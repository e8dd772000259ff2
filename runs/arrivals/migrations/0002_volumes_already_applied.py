import json

from django.apps.registry import Apps
from django.db import migrations


def list_the_volumes_that_pipelines_use(apps: Apps, schema_editor: object) -> None:
    """A commit is applied only once, so these would otherwise be missing until the next."""
    volumes = apps.get_model("arrivals", "DeclaredVolume").objects
    pipelines = apps.get_model("pipelines", "Pipeline").objects.filter(removed_at=None).exclude(version=None)
    for environment_id, plan_json in pipelines.values_list("environment", "version__plan_json"):
        used = json.loads(plan_json).get("surroundings", {})
        for name, volume in used.get("volumes", {}).items():
            own = {"volumes": {name: volume}, "environments": used.get("environments", {})}
            volumes.get_or_create(
                environment_id=environment_id, name=name, defaults={"surroundings_json": json.dumps(own)}
            )


class Migration(migrations.Migration):
    dependencies = [("arrivals", "0001_initial")]

    operations = [migrations.RunPython(list_the_volumes_that_pipelines_use, migrations.RunPython.noop)]
