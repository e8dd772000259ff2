from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("pipelines", "0001_initial"),
        ("projects", "0001_initial"),
        ("runs", "0004_draining_workers"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="run",
            name="runs_run_status_bab313_idx",
        ),
        migrations.AddIndex(
            model_name="checkresult",
            index=models.Index(
                condition=models.Q(("passed", False)), fields=["attempt"], name="failing_checks"
            ),
        ),
        migrations.AddIndex(
            model_name="partitionresult",
            index=models.Index(fields=["status", "pipeline"], name="runs_partit_status_0487f3_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["environment", "status", "created_at", "id"], name="runs_run_environ_37b788_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["status", "pipeline", "finished_at"], name="runs_run_status_c49f22_idx"
            ),
        ),
    ]
