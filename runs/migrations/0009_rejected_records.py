from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0008_flawed_writes")]

    operations = [
        migrations.AddField(
            model_name="attempt", name="rejected_records", field=models.BigIntegerField(null=True)
        ),
    ]
