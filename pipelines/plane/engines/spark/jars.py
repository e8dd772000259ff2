"""The jars that Spark needs beside its own: from a folder, or fetched once from Maven Central."""

import hashlib
import uuid
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import Compute

MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Jar:
    """Each of these holds its dependencies, so there is nothing to resolve."""

    coordinates: str
    sha256: str

    @property
    def file_name(self) -> str:
        _, artifact, version = self.coordinates.split(":")
        return f"{artifact}-{version}.jar"

    @property
    def url(self) -> str:
        group, artifact, version = self.coordinates.split(":")
        return "/".join((MAVEN_CENTRAL, *group.split("."), artifact, version, self.file_name))


ICEBERG = Jar(
    "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
    "3123c3798af642dd537230923548e013ef41cc28b6626e5225808cf5670a0f82",
)
ICEBERG_ON_S3 = Jar(
    "org.apache.iceberg:iceberg-aws-bundle:1.12.0",
    "dd7e49ffa4ac9b215bed846581991259e3aec9bb2fa08d6cec029c46cd66d957",
)


def needed(*, on_s3: bool) -> tuple[Jar, ...]:
    return (ICEBERG, ICEBERG_ON_S3) if on_s3 else (ICEBERG,)


def find(jar: Jar, compute: Compute) -> Path:
    if compute.spark_jars:
        path = Path(compute.spark_jars, jar.file_name)
        if not path.is_file():
            raise TaskFailed(
                "engine_unavailable",
                f"HEADRACE_SPARK_JARS names {compute.spark_jars}, which has no {jar.file_name}. "
                f"Put {jar.coordinates} there, or unset it to fetch the jar from Maven Central.",
            )
        return path
    path = Path(compute.jar_cache or Path.home() / ".cache" / "headrace" / "jars", jar.file_name)
    try:
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != jar.sha256:
            _fetch(jar, path)
    except (OSError, HTTPException) as error:
        raise TaskFailed(
            "engine_unavailable",
            f"{jar.coordinates} could not be fetched from Maven Central: {error}. "
            f"Put {jar.file_name} in a folder on this worker, and name the folder in HEADRACE_SPARK_JARS.",
        ) from None
    return path


def _fetch(jar: Jar, path: Path) -> None:
    with urlopen(jar.url, timeout=_PATIENCE_SECONDS) as response:
        content = response.read()
    if hashlib.sha256(content).hexdigest() != jar.sha256:
        raise OSError("what came has another checksum")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Other runners may be fetching it too, or starting with it.
    partial = path.with_name(f".{uuid.uuid4().hex}")
    partial.write_bytes(content)
    partial.replace(path)
