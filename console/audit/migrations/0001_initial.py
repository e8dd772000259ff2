import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="AuditRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("principal", models.CharField(max_length=200)),
                ("actor_name", models.CharField(max_length=200)),
                ("action", models.CharField(max_length=60)),
                ("project", models.CharField(blank=True, max_length=63)),
                ("target", models.TextField(blank=True)),
                ("detail", models.JSONField(default=dict)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "id"], name="audit_audit_project_6ad88f_idx"),
                    models.Index(fields=["action", "id"], name="audit_audit_action_370016_idx"),
                ],
            },
        ),
    ]
