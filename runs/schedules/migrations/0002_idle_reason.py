from django.apps.registry import Apps
from django.db import migrations, models
from django.db.models import Exists, OuterRef, Subquery


def copy_reasons_of_last_ticks(apps: Apps, schema_editor: object) -> None:
    last = apps.get_model("schedules", "Tick").objects.filter(
        pipeline=OuterRef("pk"), scheduled_for=OuterRef("last_fire_at")
    )
    idle = last.exclude(outcome="started")
    schedules = apps.get_model("schedules", "Schedule").objects
    schedules.filter(Exists(idle)).update(idle_reason=Subquery(idle.values("reason")))


class Migration(migrations.Migration):
    dependencies = [("schedules", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="schedule",
            name="idle_reason",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.RunPython(copy_reasons_of_last_ticks, migrations.RunPython.noop),
    ]
