from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0003_worker_queues"),
    ]

    operations = [
        migrations.AddField(
            model_name="process",
            name="is_draining",
            field=models.BooleanField(default=False),
        ),
    ]
