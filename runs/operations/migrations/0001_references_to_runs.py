from django.db import migrations

# To delete one run, the database looks for it in every column that can name one. Without these it would read
# each of those tables whole, for each run. Nothing else searches by them, and most of the values are NULL.
REFERENCES = [
    ("runs_task", "done_by_id"),
    ("runs_partitionresult", "run_id"),
    ("runs_materialization", "run_id"),
    ("schedules_tick", "run_id"),
    ("schedules_tick", "blocking_run_id"),
]


class Migration(migrations.Migration):
    dependencies = [("runs", "0004_draining_workers"), ("schedules", "0001_initial")]

    operations = [
        migrations.RunSQL(
            f"CREATE INDEX retention_{table}_{column} ON {table} ({column}) WHERE {column} IS NOT NULL",
            f"DROP INDEX IF EXISTS retention_{table}_{column}",
        )
        for table, column in REFERENCES
    ]
