import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("pipelines", "0001_initial"),
        ("projects", "0001_initial"),
        ("runs", "0007_attempts_of_a_task"),
    ]

    operations = [
        migrations.CreateModel(
            name="DeclaredVolume",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("surroundings_json", models.TextField()),
                (
                    "environment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="volumes",
                        to="projects.environment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StorageRule",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=63)),
                ("plan_json", models.TextField()),
                ("changed_at", models.DateTimeField(null=True)),
                ("generation", models.BigIntegerField(default=0)),
                ("look_at", models.DateTimeField()),
                ("looked_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
                (
                    "environment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="storage_rules",
                        to="projects.environment",
                    ),
                ),
                (
                    "pipeline",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="storage_rules",
                        to="pipelines.pipeline",
                    ),
                ),
                (
                    "volume",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rules",
                        to="arrivals.declaredvolume",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.UUIDField(default=uuid.uuid4)),
                ("files", models.PositiveIntegerField()),
                ("size_bytes", models.BigIntegerField()),
                ("first_arrival", models.DateTimeField()),
                ("last_arrival", models.DateTimeField()),
                ("closed_at", models.DateTimeField()),
                (
                    "close_reason",
                    models.CharField(
                        choices=[
                            ("quiet", "Quiet"),
                            ("full", "Full"),
                            ("max_wait", "Waited its longest"),
                            ("rule_changed", "Rule changed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("start_at", models.DateTimeField(null=True)),
                ("refusal", models.TextField(blank=True)),
                ("arrivals_json", models.TextField(blank=True)),
                (
                    "run",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="batches",
                        to="arrivals.storagerule",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Arrival",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.TextField()),
                ("version", models.CharField(max_length=100)),
                ("size_bytes", models.BigIntegerField()),
                ("seen_at", models.DateTimeField()),
                (
                    "state",
                    models.CharField(
                        choices=[("seen", "Seen"), ("whole", "Whole"), ("batched", "Batched")],
                        default="seen",
                        max_length=10,
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="arrivals",
                        to="arrivals.batch",
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="arrivals",
                        to="arrivals.storagerule",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="declaredvolume",
            constraint=models.UniqueConstraint(fields=("environment", "name"), name="one_volume_per_name"),
        ),
        migrations.AddConstraint(
            model_name="storagerule",
            constraint=models.UniqueConstraint(fields=("environment", "name"), name="one_rule_per_name"),
        ),
        migrations.AddIndex(
            model_name="batch",
            index=models.Index(fields=["rule", "id"], name="arrivals_ba_rule_id_9e786a_idx"),
        ),
        migrations.AddIndex(
            model_name="batch",
            index=models.Index(fields=["rule", "start_at"], name="arrivals_ba_rule_id_950a2d_idx"),
        ),
        migrations.AddIndex(
            model_name="arrival",
            index=models.Index(fields=["rule", "state"], name="arrivals_ar_rule_id_4ad857_idx"),
        ),
    ]
