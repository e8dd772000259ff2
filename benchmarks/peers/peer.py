"""Another tool, in a virtual environment of its own, which writes one DuckDB file for each workload."""

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from benchmarks.peers import workloads
from benchmarks.peers.tool import Tool
from benchmarks.peers.workloads import Workload

_PROGRAMS = Path(__file__).with_name("programs")


class Peer(Tool):
    packages: dict[str, str]  # with their versions
    reference = "{}"  # a table, in its DuckDB file

    def install(self, cache: Path) -> None:
        home = cache / self.name.lower()
        self.bin = home / "bin"
        self.environment["PATH"] = f"{self.bin}{os.pathsep}{self.environment.get('PATH', '')}"
        self.environment["PYTHONPATH"] = str(self.folder)
        folders = [str(folder) for folder in home.glob("lib/*/site-packages")]
        installed = {each.name.replace("_", "-"): each.version for each in distributions(path=folders)}
        if not self.packages.items() <= installed.items():
            print(f"Installing {self.name} in {home}.", file=sys.stderr)
            pins = [f"{name}=={version}" for name, version in self.packages.items()]
            self.call([sys.executable, "-m", "venv", home])
            self.call([self.bin / "python", "-m", "pip", "install", *pins])
        shutil.copy(workloads.__file__, self.folder)
        self.copy_program("tables.py")

    def copy_program(self, name: str, to: str = ".") -> None:
        (self.folder / to).mkdir(exist_ok=True)
        shutil.copy(_PROGRAMS / name, self.folder / to)

    def database(self, workload: Workload) -> Path:
        return self.folder / f"{workload.name}.duckdb"

    def summaries(self, workloads: Sequence[Workload]) -> list[Sequence[Any]]:
        for workload in workloads:
            # A run's process can outlive the run, and holds DuckDB's lock until it ends.
            with self.database(workload).open("rb") as file:
                fcntl.lockf(file, fcntl.LOCK_SH)
        names = [workload.name for workload in workloads]
        return json.loads(self.call([self.bin / "python", "tables.py", self.reference, *names])[1])
