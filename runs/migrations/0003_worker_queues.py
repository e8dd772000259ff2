from django.db import migrations, models

import runs.models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0002_check_results"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="broker_queue",
            field=models.CharField(default="headrace", max_length=60),
        ),
        migrations.AddField(
            model_name="attempt",
            name="is_stranded",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="process",
            name="has_left",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="process",
            name="queues",
            field=models.JSONField(default=runs.models._only_sql),
        ),
    ]
