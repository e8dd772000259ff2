"""The `headrace` command. Each subcommand is a Django management command of the app that owns its work."""

import atexit
import gc
import os
import sys
from importlib import import_module

# Written out so that `--help` answers without loading Django. A test keeps it complete.
COMMANDS = {
    "up": "Serve the console and run pipelines, in one process",
    "init": "Write the sample project to a folder",
    "validate": "Check a project's files",
    "test": "Run the pipelines' test cases, in a scratch lake",
    "schema": "Print the JSON Schema of a project's YAML, for editors",
    "infer-schema": "Write the declarations that load a sample file",
    "extract-schema": "Write the declarations that extract a database's tables",
    "flows": "Generate each model's SQL from its flow file",
    "run": "Run a pipeline and wait for it",
    "runs": "List, show, cancel or repair runs, and read their logs",
    "schedule": "Show, preview, pause or resume a schedule",
    "backfill": "Run a range of partitions",
    "partitions": "Show the state of a pipeline's partitions",
    "triggers": "Show what starts a pipeline, and manage its webhook endpoints",
    "hold": "Place or list emergency holds",
    "query": "Read the tables with SQL",
    "table": "List tables, check them for drift, or empty one",
    "stream": "Create, start, stop and inspect streams",
    "volume": "List volumes and their files, deliver a file, or replay one",
    "spend": "Show estimated spend against each budget, and set the engines' rates",
    "metrics": "Print a table's column profile",
    "lineage": "Show where a table or a column comes from, and what reads it",
    "alerts": "List incidents, and manage the channels that are told of them",
    "dag": "Write definitions that start the pipelines from Airflow or Dagster",
    "retention": "Remove old runs, logs and parameter values, or say what would go",
    "backup": "Copy an embedded home into one file",
    "restore": "Put a backup back",
    "project": "Follow a git repository or a folder",
    "sync": "Apply a project's newest commit now",
    "user": "Add a person, or set a password",
    "token": "Create, list or revoke API tokens",
    "web": "Serve the console and the API, in production",
    "worker": "Execute tasks, in production",
    "scheduler": "Serve schedules, triggers, timeouts, retries, rescue and syncs, in production",
}


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"], ["help"]):
        print(_usage())
        return
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(version("headrace"))
        return
    # Looking for cycles among freshly imported modules, and again at exit, costs a third of a start.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # rows can hold any character
    # Not `setdefault`: the caller's shell may be set up for another Django project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        import_module("console.configuration")  # Django would swallow its error and report another
        execute_from_command_line(["headrace", *arguments])
    except ImproperlyConfigured as error:
        sys.exit(f"headrace: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Without this Python complains again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def _usage() -> str:
    commands = "\n".join(f"  {name:<15} {summary}" for name, summary in COMMANDS.items())
    return (
        f"usage: headrace COMMAND [options]\n\n{commands}\n\nSee `headrace COMMAND --help` for its options."
    )
