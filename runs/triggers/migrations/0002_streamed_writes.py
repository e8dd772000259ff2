import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0008_flawed_writes"),
        ("triggers", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="pendingwrite",
            name="stream",
            field=models.CharField(blank=True, db_default="", max_length=63),
        ),
        migrations.AddField(
            model_name="pendingwrite",
            name="streamed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="pendingwrite",
            name="task",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.task"
            ),
        ),
    ]
