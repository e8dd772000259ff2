"""PostgreSQL, MariaDB, Redis and an S3 server of a test's own, on free loopback ports."""

import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
import pymysql
import pytest
import redis

from pipelines.plane.orders import S3Access
from tests.servers import wait_for


class Missing(Exception):
    pass


@contextmanager
def or_skip(service):
    try:
        server = service()
    except Missing as missing:
        pytest.skip(str(missing))
    with server:
        yield server


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


def find(program, package, *other_places):
    found = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *map(str, other_places)]))
    if not found:
        raise Missing(f"{package} is not installed: there is no `{program}` on PATH")
    return found


class Service:
    stop_signal = signal.SIGKILL
    options = {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="headrace-service-"))
        (self.port,) = free_ports(1)
        self.process = None
        try:
            self.set_up()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        if self.process:
            self.stop()
        shutil.rmtree(self.folder)

    def set_up(self):
        pass

    def start(self):
        log = self.folder / "log.txt"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.command(), stdout=output, stderr=subprocess.STDOUT, cwd=self.folder, **self.options
            )

        def ready():
            assert self.process.poll() is None, log.read_text()
            return self.answers()

        wait_for(ready)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(timeout=60)


class PostgreSQL(Service):
    stop_signal = signal.SIGQUIT  # no checkpoint: the next start recovers as from a crash

    def __init__(self):
        debians = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.programs = Path(find("initdb", "PostgreSQL", *debians)).resolve().parent
        if os.geteuid() == 0:  # it refuses to run as root
            self.options = {"user": "nobody"}

    def set_up(self):
        if self.options:
            os.chown(self.folder, pwd.getpwnam("nobody").pw_uid, -1)
        create = [
            self.programs / "initdb",
            "data",
            "-U",
            "headrace",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(create, cwd=self.folder, check=True, capture_output=True, **self.options)

    def command(self):
        # Only processes are crashed here, never the machine, so fsync would prove nothing.
        return [
            self.programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
            "-F",
        ]

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def url(self, database):
        return f"postgresql://headrace@127.0.0.1:{self.port}/{database}"

    def new_database(self, copy_of=""):
        """`copy_of` is the URL of another."""
        name = f"headrace_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {copy_of.rpartition('/')[2] or 'template1'}")
            # Without it, a crash would set the copy's sequences back to the original's.
            connection.execute("CHECKPOINT")
        return self.url(name)


class MariaDB(Service):
    def __init__(self):
        self.program = find("mariadbd", "MariaDB", "/usr/sbin")
        self.installer = find("mariadb-install-db", "MariaDB")

    def _settings(self):
        user = ["--user=root"] if os.geteuid() == 0 else []
        small = ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"]
        return ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}", *user, *small]

    def set_up(self):
        create = [self.installer, *self._settings(), "--auth-root-authentication-method=normal"]
        subprocess.run([*create, "--skip-test-db", "--skip-name-resolve"], check=True, capture_output=True)

    def command(self):
        address = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"]
        return [self.program, *self._settings(), *address, "--skip-name-resolve"]

    def connect(self, database=None):
        return pymysql.connect(
            host="127.0.0.1", port=self.port, user="root", database=database, autocommit=True
        )

    def answers(self):
        with suppress(pymysql.OperationalError), self.connect():
            return True

    def new_database(self):
        name = f"headrace_{uuid.uuid4().hex}"
        with self.connect() as connection:
            connection.query(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        return f"mysql://root@127.0.0.1:{self.port}/{name}"


class Redis(Service):
    """It saves nothing, so a restart loses every message."""

    def __init__(self):
        self.program = find("redis-server", "Redis")

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def client(self):
        return redis.Redis.from_url(self.url, retry=None)

    def answers(self):
        with suppress(redis.ConnectionError), self.client() as client:
            return client.ping()


class S3(Service):
    """SeaweedFS, with one bucket named lake."""

    ACCESS_KEY, SECRET_KEY = "tests", "a-secret-for-tests"

    def __init__(self):
        self.program = find("weed", "SeaweedFS")

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def access(self):
        return S3Access(
            access_key_id=self.ACCESS_KEY, secret_access_key=self.SECRET_KEY, endpoint_url=self.endpoint
        )

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": self.SECRET_KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def command(self):
        credentials = [{"accessKey": self.ACCESS_KEY, "secretKey": self.SECRET_KEY}]
        identity = {
            "name": "tests",
            "credentials": credentials,
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [
            f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        ports = free_ports(len(names))
        self.port = ports[0]
        return [
            *(
                self.program,
                "server",
                "-dir=.",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
                "-master.telemetry=false",
            ),
            *(
                "-master.peers=none",
                "-master.volumeSizeLimitMB=64",
                "-volume.max=32",
                "-volume.minFreeSpace=0",
            ),
            *("-s3", "-s3.config=s3.json", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"),
            *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
        ]

    def bucket(self):
        from pyarrow import fs

        return fs.S3FileSystem(
            access_key=self.ACCESS_KEY,
            secret_key=self.SECRET_KEY,
            region="us-east-1",
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            self.bucket().create_dir("lake")
            with self.bucket().open_output_stream("lake/ready") as file:
                file.write(b"ready")
            return True
