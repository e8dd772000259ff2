from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tables", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="table",
            name="drift",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="table",
            name="drift_reason",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="table",
            name="drifted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="table",
            name="format",
            field=models.CharField(default="iceberg", max_length=20),
        ),
    ]
