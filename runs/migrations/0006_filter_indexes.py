from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0005_console_indexes")]

    operations = [
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["environment", "trigger_kind", "created_at", "id"], name="runs_by_trigger"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["environment", "principal", "created_at", "id"], name="runs_by_principal"
            ),
        ),
    ]
