from django.apps.registry import Apps
from django.db import migrations, models
from django.db.models import Exists, OuterRef


def mark_flawed_writes(apps: Apps, schema_editor: object) -> None:
    failing = apps.get_model("runs", "CheckResult").objects.filter(
        attempt__task__run=OuterRef("run"),
        attempt__task__name=OuterRef("asset"),
        attempt__status="succeeded",
        passed=False,
    )
    apps.get_model("runs", "Materialization").objects.filter(Exists(failing)).update(is_flawed=True)


class Migration(migrations.Migration):
    dependencies = [("runs", "0007_attempts_of_a_task")]

    operations = [
        migrations.AddField(
            model_name="materialization",
            name="is_flawed",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.RunPython(mark_flawed_writes, migrations.RunPython.noop),
    ]
