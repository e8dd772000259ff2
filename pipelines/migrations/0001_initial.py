import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Pipeline",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=63)),
                ("commit", models.CharField(max_length=64)),
                (
                    "readiness",
                    models.CharField(
                        choices=[("pending", "Pending"), ("ready", "Ready"), ("blocked", "Blocked")],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("readiness_reason", models.TextField(blank=True)),
                ("removed_at", models.DateTimeField(null=True)),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pipelines",
                        to="projects.environment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PipelineVersion",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("generation", models.PositiveIntegerField()),
                ("files_commit", models.CharField(max_length=64)),
                ("plan_json", models.TextField()),
                (
                    "pipeline",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="pipelines.pipeline",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="pipeline",
            name="version",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="pipelines.pipelineversion",
            ),
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("commit", models.CharField(max_length=64)),
                ("subject", models.TextField(blank=True)),
                ("author", models.TextField(blank=True)),
                ("seen_at", models.DateTimeField()),
                ("applied", models.BooleanField()),
                ("stored_findings", models.JSONField(default=list)),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="projects.environment",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="pipelineversion",
            name="revision",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="pipelines.revision"
            ),
        ),
        migrations.CreateModel(
            name="SyncState",
            fields=[
                (
                    "environment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="sync",
                        serialize=False,
                        to="projects.environment",
                    ),
                ),
                ("error", models.TextField(blank=True)),
                (
                    "applied",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="pipelines.revision",
                    ),
                ),
                (
                    "head",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="pipelines.revision",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="pipeline",
            constraint=models.UniqueConstraint(fields=("environment", "name"), name="one_pipeline_per_name"),
        ),
        migrations.AddConstraint(
            model_name="pipelineversion",
            constraint=models.UniqueConstraint(
                fields=("pipeline", "generation"), name="one_version_per_generation"
            ),
        ),
    ]
