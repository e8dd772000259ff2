import http.client
import json
import re
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from pyiceberg.catalog.sql import SqlCatalog

from pipelines.sample import write_sample
from tests.repositories import Repository
from tests.servers import wait_for

ROOT = Path(__file__).parents[2]
slow = pytest.mark.slow

LIST_RUNS = "/runninglake.v1.RunService/ListRuns"
UNREACHED = {
    "HEADRACE_DATABASE_URL": "postgresql://headrace:hunter22@127.0.0.1:1/headrace",
    "HEADRACE_BROKER_URL": "redis://127.0.0.1:1/0",
    "HEADRACE_LAKE_URL": "/srv/lake",
    "HEADRACE_SECRET_KEY": "0123456789abcdef" * 4,
}


def get(server, path, **headers):
    with closing(http.client.HTTPConnection(urlsplit(server.address).netloc)) as connection:
        connection.request(
            "GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()}
        )
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def test_every_variable_is_in_the_table_of_settings():
    source = (ROOT / "console/configuration.py").read_text()
    read = {"HEADRACE_ADMIN_PASSWORD", *re.findall(r'"((?:HEADRACE|AWS)_[A-Z_]+)"', source)}
    assert set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)) == read


@slow
@pytest.mark.parametrize("public_url", ["", "https://headrace.example.com"])
def test_the_deployment_check_is_clean(installation, public_url):
    installation.environment |= {**UNREACHED, "HEADRACE_PUBLIC_URL": public_url}
    assert "no issues" in installation.command("check", "--deploy", "--fail-level", "WARNING").stdout


@slow
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HEADRACE_SECRET_KEY", ""),
        ("HEADRACE_SECRET_KEY", "short"),
        ("HEADRACE_BROKER_URL", ""),
        ("HEADRACE_LAKE_URL", "relative/lake"),
        ("HEADRACE_DATABASE_URL", "mysql://headrace:hunter22@127.0.0.1:1/headrace"),
        ("HEADRACE_WORKER_SLOTS", "many"),
        ("HEADRACE_BROKER_URL", "redis://127.0.0.1:1/abc"),
        ("HEADRACE_PLANE", "x" * 300),
    ],
)
def test_a_missing_or_bad_setting_stops_the_start_with_one_line_that_names_it(installation, name, value):
    installation.environment |= {**UNREACHED, name: value}
    (line,) = installation.command("web", "--port", "0", expect=1).stderr.splitlines()
    assert name in line
    assert "hunter22" not in line


@slow
@pytest.mark.first_start
def test_probes_tell_a_live_process_from_a_ready_one_and_pages_need_https(production):
    production.environment["HEADRACE_PUBLIC_URL"] = "https://headrace.example.com"
    web = production.web()
    assert get(web, "/readyz", Host="10.1.2.3")[0] == 200
    status, headers, _ = get(web, "/", Host="headrace.example.com")
    assert (status, headers["Location"]) == (301, "https://headrace.example.com/")
    assert (
        "Strict-Transport-Security"
        in get(web, "/", Host="headrace.example.com", X_Forwarded_Proto="https")[1]
    )
    assert get(web, "/", Host="elsewhere.example.com")[0] == 400
    assert "HEADRACE_PUBLIC_URL" in json.loads(get(web, LIST_RUNS, Host="web:8000")[2])["message"]
    status, headers, _ = get(web, LIST_RUNS, Content_Length=str(2**30))
    assert (status, headers["rl-error-reason"]) == (429, "request_too_large")

    production.redis.stop()
    status, _, body = get(web, "/readyz")
    assert (status, json.loads(body)["broker"]) == (200, "unavailable")
    production.postgresql.stop()
    try:
        assert (get(web, "/healthz")[0], get(web, "/readyz")[0]) == (200, 503)
        assert get(web, "/", Cookie=f"headrace_session={'a' * 32}", X_Forwarded_Proto="https")[0] == 503
    finally:
        production.postgresql.start()
    wait_for(lambda: get(web, "/readyz")[0] == 200)


@slow
def test_a_worker_refuses_to_start_with_a_wrong_s3_key_or_broker_password(production, s3):
    production.environment |= {
        **s3.environment,
        "HEADRACE_LAKE_URL": "s3://lake/x",
        "AWS_SECRET_ACCESS_KEY": "wrong",
    }
    assert "HEADRACE_LAKE_URL" in production.command("worker", expect=1).stderr
    with production.redis.client() as broker:
        broker.config_set("requirepass", "unknown to the worker")
    assert "HEADRACE_BROKER_URL" in production.command("worker", expect=1).stderr
    assert production.records("SELECT * FROM runs_process") == []


@slow
def test_a_worker_with_no_checkout_runs_the_sample_into_s3(production, s3, tmp_path):
    production.environment |= {
        **s3.environment,
        "HEADRACE_LAKE_URL": "s3://lake/some/prefix",
        "HEADRACE_PLANE": "eu",
    }
    repository = Repository(tmp_path / "cycles")
    write_sample(repository.path)
    repository.commit()
    production.command("project", "add", repository.path)
    repository.path.rename(tmp_path / "out of reach")
    production.serve("worker")
    assert production.records("SELECT plane_id FROM runs_process") == [("eu",)]
    for pipeline in ("dock-feeds", "trips", "trips"):
        production.command("run", pipeline, "--project", "cycles")

    count = production.command(
        "query", "SELECT count(*) FROM silver.rides.trips", "--project", "cycles"
    ).stdout
    outside = SqlCatalog(
        "cycles.prod",
        uri=production.database_url.replace("postgresql", "postgresql+psycopg"),
        **{"s3.endpoint": s3.endpoint, "s3.region": "us-east-1"},
        **{"s3.access-key-id": s3.ACCESS_KEY, "s3.secret-access-key": s3.SECRET_KEY},
    )
    table = outside.load_table("silver.rides.trips")
    assert table.location().startswith("s3://lake/some/prefix/cycles/prod/")
    assert table.scan().to_arrow().num_rows == 557
    assert "557" in count
    outside.engine.dispose()
