import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("pipelines", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Rate",
            fields=[
                ("engine", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("usd_per_core_hour", models.DecimalField(decimal_places=6, max_digits=12)),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "pipeline",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="pipelines.pipeline",
                    ),
                ),
                ("month", models.DateTimeField()),
                ("core_seconds", models.JSONField(default=dict)),
                ("counted_through", models.PositiveIntegerField(default=0)),
                ("left_out", models.JSONField(default=list)),
            ],
        ),
    ]
