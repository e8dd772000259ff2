import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="quarantined_rows",
            field=models.BigIntegerField(null=True),
        ),
        migrations.CreateModel(
            name="CheckResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("type", models.CharField(max_length=40)),
                ("severity", models.CharField(max_length=10)),
                ("passed", models.BooleanField()),
                ("figure", models.FloatField(null=True)),
                ("summary", models.TextField()),
                ("sample_columns", models.JSONField(default=list)),
                ("sample_rows", models.JSONField(default=list)),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="check_results",
                        to="runs.attempt",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
    ]
