"""Project folders for tests."""

import os
from pathlib import Path

import yaml

SLOW_SQL = "SELECT sum(hash(range) % 7) AS total FROM range(100000000000)"
FAILING_SQL = "SELECT error('out of chain oil') AS n"


def asset(name, sql="SELECT 1 AS n", materialization="snapshot", **fields):
    return {"name": name, "sql": sql, "materialization": materialization, **fields}


def deliver(project, name, text):
    """Put a file in the volume whose path is `landing`."""
    file = Folder(project / "landing/incoming").write(f".{name}", text).path / f".{name}"
    os.utime(file, (0, 0))  # a file that has just changed is left alone
    file.rename(file.with_name(name))


class Folder:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)

    def write(self, path, content):
        file = self.path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def declare(self, path, kind, name, spec):
        document = {"apiVersion": "runninglake.io/v1alpha1", "kind": kind, "metadata": {"name": name}}
        return self.write(path, yaml.safe_dump({**document, "spec": spec}, sort_keys=False))

    def pipeline(self, name, *assets, **spec):
        spec = {"owner": "data@example.com", "routing": {"format": "iceberg"}, **spec, "assets": list(assets)}
        return self.declare(f"pipelines/{name}/pipeline.yaml", "Pipeline", name, spec)

    def table(self, name, **columns):
        """Declares the table's layer too, which ends quick-start mode."""
        levels = name.split(".")
        self.declare(f"layers/{levels[0]}.yaml", "Layer", levels[0], {})
        spec = {"columns": [{"name": column, "type": kind} for column, kind in columns.items()]}
        return self.declare(f"tables/{'/'.join(levels)}.yaml", "Table", levels[-1], spec)
