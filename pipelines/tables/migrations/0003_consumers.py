from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tables", "0002_formats_and_drift"),
    ]

    operations = [
        migrations.AddField(
            model_name="table",
            name="consumers",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="table",
            name="fresh_within",
            field=models.DurationField(null=True),
        ),
        migrations.AddField(
            model_name="table",
            name="needed_since",
            field=models.DateTimeField(null=True),
        ),
    ]
