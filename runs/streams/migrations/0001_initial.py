import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Stream",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=63, unique=True)),
                ("stored_definition", models.JSONField()),
                ("table", models.CharField(blank=True, max_length=200)),
                ("host", models.CharField(blank=True, max_length=200)),
                ("created_at", models.DateTimeField()),
                ("is_wanted", models.BooleanField(default=False)),
                ("needs_tending_since", models.DateTimeField(null=True)),
                ("is_running", models.BooleanField(default=False)),
                ("pid", models.IntegerField(null=True)),
                ("stored_progress", models.JSONField(default=dict)),
                ("error", models.TextField(blank=True)),
                ("log", models.TextField(blank=True)),
                ("wait", models.JSONField(null=True)),
                ("failed_starts", models.PositiveIntegerField(default=0)),
                ("retry_at", models.DateTimeField(null=True)),
                ("reported_at", models.DateTimeField(null=True)),
                ("noted_commit", models.CharField(blank=True, max_length=100)),
                ("written_at", models.DateTimeField(null=True)),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="streams",
                        to="projects.environment",
                    ),
                ),
            ],
        ),
    ]
