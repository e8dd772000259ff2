"""The tables and the 22 questions of TPC-H, for a pipeline of 22 assets.

The statements are our own, written from the business questions of the TPC-H specification (Transaction
Processing Performance Council) with its validation values. Their timings are not TPC-H results.
"""

import shutil
import subprocess
import sysconfig
from pathlib import Path

TABLES = ("region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem")


def generate(folder: Path, scale: float) -> dict[str, Path]:
    """Write the data, about 1 GB of text at scale 1. Gives each table, such as tpch.orders, and its file."""
    program = shutil.which("tpchgen-cli", path=sysconfig.get_path("scripts")) or shutil.which("tpchgen-cli")
    if program is None:
        raise FileNotFoundError("tpchgen-cli is not installed. Install Headrace with its dev extra.")
    options = [f"--scale-factor={scale}", f"--output-dir={folder}", "--overwrite", "--quiet"]
    subprocess.run([program, "parquet", *options], check=True)
    return {f"tpch.{table}": folder / f"{table}.parquet" for table in TABLES}


def queries() -> dict[str, str]:
    """q01 to q22, in DuckDB's dialect."""
    return {path.stem: path.read_text() for path in sorted(Path(__file__).parent.glob("q*.sql"))}
