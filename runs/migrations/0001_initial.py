import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("pipelines", "0001_initial"),
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("first", "First"),
                            ("user_retry", "Retry"),
                            ("platform_retry", "Retry after a lost worker"),
                            ("repair", "Repair"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("timed_out", "Timed out"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=20,
                    ),
                ),
                ("queued_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("resend_at", models.DateTimeField()),
                ("worker", models.CharField(blank=True, max_length=200)),
                ("lease_expires_at", models.DateTimeField(null=True)),
                (
                    "stop",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("cancelled", "The run was cancelled."),
                            ("timeout", "The attempt ran past the asset's timeout."),
                            ("run_timeout", "The run went past its runTimeout."),
                            ("worker_lost", "The worker stopped answering."),
                            ("worker_stopped", "The worker was shut down."),
                        ],
                        max_length=20,
                    ),
                ),
                ("error_class", models.CharField(blank=True, max_length=40)),
                ("message", models.TextField(blank=True)),
                ("sql_line", models.PositiveIntegerField(null=True)),
                ("engine", models.CharField(blank=True, max_length=20)),
                ("engine_reason", models.TextField(blank=True)),
                ("commit_id", models.CharField(blank=True, max_length=64)),
                ("rows", models.BigIntegerField(null=True)),
                ("bytes_scanned", models.BigIntegerField(null=True)),
                ("bytes_written", models.BigIntegerField(null=True)),
                ("cpu_core_seconds", models.FloatField(null=True)),
                ("peak_memory_bytes", models.BigIntegerField(null=True)),
                ("spill_bytes", models.BigIntegerField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Process",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "role",
                    models.CharField(
                        choices=[("worker", "Worker"), ("scheduler", "Scheduler")], max_length=20
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("slots", models.PositiveIntegerField(default=0)),
                ("plane_id", models.CharField(blank=True, max_length=100)),
                ("engines", models.JSONField(default=list)),
                ("train", models.CharField(blank=True, max_length=20)),
                ("started_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="LogLine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("level", models.CharField(max_length=10)),
                ("text", models.TextField()),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="log", to="runs.attempt"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField()),
                ("commit", models.CharField(max_length=64)),
                ("task_count", models.PositiveIntegerField()),
                ("assets", models.JSONField(default=list)),
                ("parameters", models.JSONField(default=list)),
                ("parameters_cleared_at", models.DateTimeField(null=True)),
                ("partition_key", models.TextField(blank=True)),
                (
                    "trigger_kind",
                    models.CharField(
                        choices=[
                            ("schedule", "Schedule"),
                            ("manual", "Manual"),
                            ("api", "API"),
                            ("backfill", "Backfill"),
                            ("upstream", "Upstream"),
                            ("repair", "Repair"),
                            ("agent", "Agent"),
                            ("storage_event", "Storage event"),
                            ("webhook", "Webhook"),
                        ],
                        max_length=20,
                    ),
                ),
                ("trigger", models.JSONField(default=dict)),
                ("scheduled_for", models.DateTimeField(null=True)),
                ("backfill_id", models.UUIDField(db_index=True, null=True)),
                ("principal", models.CharField(max_length=200)),
                ("started_by", models.CharField(max_length=200)),
                ("idempotency_key", models.CharField(blank=True, max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("held", "Held"),
                            ("admitted", "Admitted"),
                            ("running", "Running"),
                            ("cancelling", "Cancelling"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("timed_out", "Timed out"),
                        ],
                        default="queued",
                        max_length=20,
                    ),
                ),
                ("wait", models.JSONField(null=True)),
                ("hold_id", models.CharField(blank=True, max_length=36)),
                ("error_class", models.CharField(blank=True, max_length=40)),
                (
                    "cancel_class",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("user", "Cancelled on request"),
                            ("queue_timeout", "Waited past its queueTimeout"),
                            ("hold_emergency", "Cancelled by an emergency hold"),
                            ("superseded", "Superseded by a newer run"),
                            ("backfill_cancelled", "Its backfill was cancelled"),
                        ],
                        max_length=40,
                    ),
                ),
                ("cancelled_by", models.CharField(blank=True, max_length=200)),
                ("plane_id", models.CharField(blank=True, max_length=100)),
                ("train", models.CharField(blank=True, max_length=20)),
                ("created_at", models.DateTimeField()),
                ("admitted_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("deadline", models.DateTimeField(db_index=True, null=True)),
                (
                    "environment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="projects.environment",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="repairs",
                        to="runs.run",
                    ),
                ),
                (
                    "pipeline",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="pipelines.pipeline",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="projects.project",
                    ),
                ),
                (
                    "root",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="pipelines.pipelineversion",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PartitionResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("partitioning", models.TextField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("held", "Held"),
                            ("admitted", "Admitted"),
                            ("running", "Running"),
                            ("cancelling", "Cancelling"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("timed_out", "Timed out"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "pipeline",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="partition_results",
                        to="pipelines.pipeline",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Materialization",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asset", models.CharField(max_length=200)),
                ("at", models.DateTimeField()),
                ("writes", models.BigIntegerField(default=1)),
                (
                    "environment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.environment",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200)),
                ("position", models.PositiveIntegerField()),
                ("unmet_dependencies", models.PositiveIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("retrying", "Retrying"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("timed_out", "Timed out"),
                            ("cancelled", "Cancelled"),
                            ("upstream_failed", "Upstream failed"),
                            ("skipped", "Skipped"),
                        ],
                        default="pending",
                        max_length=20,
                    ),
                ),
                ("error_class", models.CharField(blank=True, max_length=40)),
                ("retry_at", models.DateTimeField(null=True)),
                ("was_reset", models.BooleanField(default=False)),
                (
                    "done_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tasks",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="attempt",
            name="task",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="attempts",
                to="runs.task",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "created_at", "id"], name="runs_run_project_c8af93_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["environment", "created_at", "id"], name="runs_run_environ_8ef92a_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["pipeline", "created_at", "id"], name="runs_run_pipelin_45cc39_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status", "pipeline"], name="runs_run_status_bab313_idx"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("pipeline", "number"), name="one_run_per_number"),
        ),
        migrations.AddConstraint(
            model_name="partitionresult",
            constraint=models.UniqueConstraint(fields=("pipeline", "key"), name="one_result_per_partition"),
        ),
        migrations.AddConstraint(
            model_name="materialization",
            constraint=models.UniqueConstraint(fields=("environment", "asset"), name="one_latest_write"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["run", "status"], name="runs_task_run_id_f4fb55_idx"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("retry_at__isnull", False)), fields=["retry_at"], name="tasks_to_retry"
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("run", "name"), name="one_task_per_asset"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(fields=("task", "number"), name="one_attempt_per_number"),
        ),
    ]
