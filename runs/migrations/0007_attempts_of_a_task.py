from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0006_filter_indexes")]

    operations = [
        migrations.AddIndex(
            model_name="attempt", index=models.Index(fields=["task", "status"], name="attempts_of_a_task")
        ),
    ]
