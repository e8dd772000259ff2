"""Volumes, from their declaration to the rows that SQL reads from them."""

import pytest
from watchfiles import Change

from pipelines import clones
from pipelines.folders import read_folder
from pipelines.sites import judge_surroundings
from pipelines.watching import FolderWatch
from runs.models import Attempt
from tests.projects import asset

DECLARATION = "volumes/gold/pos/in.yaml"


def volume(shop, path=None):
    return shop.declare(DECLARATION, "Volume", "in", {} if path is None else {"path": str(path)})


def read(shop, pattern, reader="read_csv"):
    """The values of n, or else the failed attempt."""
    shop.pipeline("p", asset("gold.t", f"SELECT n\nFROM {reader}('volume://gold.pos.in/{pattern}')")).apply()
    if shop.run("p").status == "succeeded":
        return [n for (n,) in shop.rows("FROM gold.t ORDER BY n")]
    return Attempt.objects.latest("pk")


def test_sql_reads_a_volume_by_path_and_by_pattern(shop):
    shop.declare("environments/dev.yaml", "Environment", "dev", {"variables": {"DATA": "data"}})
    for number, path in enumerate(["a.csv", "b[1].csv", "x/c.csv", "x/y/d.csv", ".partial.csv"], 1):
        shop.write(f"data/in/{path}", f"n\n{number}\n")
    shop.write("data/in/e.json", '{"n": 6}')
    (shop.path / "data/in/x/again").symlink_to("..")
    (shop.path / "data/in/latest.json").symlink_to("e.json")
    volume(shop, "${DATA}/in")

    assert read(shop, "*.csv") == [1, 2]
    assert read(shop, "**/*.csv") == [1, 2, 3, 4]
    assert read(shop, "x/?.csv") == [3]
    assert read(shop, "b[1].csv") == [2]
    assert read(shop, "latest.json", "read_json") == [6]
    missing = read(shop, "*.parquet", "read_parquet")
    assert (missing.error_class, missing.sql_line) == ("unknown_file", 2)
    assert str(shop.path / "data/in") in missing.message
    assert (shop.path / "data/in/a.csv").read_text() == "n\n1\n"


def test_a_volume_is_in_the_lake_by_default_and_one_that_is_missing_is_not_empty(shop, home):
    folder = home / "lake/shop/dev/volumes/gold/pos/in"
    folder.mkdir(parents=True)
    (folder / "a.csv").write_text("n\n1\n")
    assert read(volume(shop), "a.csv") == [1]
    assert "no folder" in read(volume(shop, "unmounted"), "a.csv").message


def test_no_link_leads_out_of_a_volume_or_takes_it_to_the_lake(shop, home):
    volume(shop, "data").write("private/a.csv", "n\n1\n").write("data/b.csv", "n\n2\n")
    (shop.path / "data/a.csv").symlink_to("../private/a.csv")
    (shop.path / "data/out").symlink_to("../private")
    for pattern in ("a.csv", "*.csv", "out/a.csv", "o*/a.csv", "**/b.csv"):
        assert read(shop, pattern).error_class == "outside_volume", pattern

    run = volume(shop, "later").apply().start("p")
    (shop.path / "later").symlink_to(home / "lake")
    shop.work(run)
    assert "would expose the lake" in Attempt.objects.latest("pk").message


def test_what_only_an_environment_can_tell_is_found_when_it_syncs(shop, home):
    shop.declare("environments/prod.yaml", "Environment", "prod", {"variables": {"ROOT": "/srv"}})
    (shop.path / "link").symlink_to("layers")
    for path, rule, words in [
        ("${ROOT}/in", "variable-undefined", "The environment dev has no variable ROOT"),
        (home / "lake/shop/dev/tables", "volume-path", "expose the lake"),
        (home / "clones", "volume-path", "expose Headrace's home"),
        ("..", "volume-path", "expose"),
        ("link", "volume-path", "among the project's declarations"),
    ]:
        [finding] = volume(shop, path).sync().findings
        assert (finding.file, finding.line, finding.rule) == (DECLARATION, 6, rule)
        assert words in finding.message

    shop.declare("connections/c.yaml", "Connection", "c", {"type": "sqlite", "url": "sqlite:///shop.db"})
    assert volume(shop, "data").sync().applied
    shop.environment.branch, tree = "main", read_folder(shop.path)
    judge_surroundings(tree, shop.environment)
    assert [(finding.rule, "follows git" in finding.message) for finding in sorted(tree.findings)] == [
        ("connection-url", True),
        ("volume-path", True),
    ]


def test_a_volumes_data_is_no_change_to_the_project(shop):
    watch = FolderWatch(shop.path, print)
    for path in ("data/in", "volumes/gold/pos/in"):
        before = volume(shop, path).sync()
        assert shop.write(f"{path}/a.yaml", "n: 1").sync() == before
        assert before.applied
        assert not any(
            watch._matters(Change.added, f"{shop.path}/{each}") for each in (path, f"{path}/a.yaml")
        )
    assert watch._matters(Change.modified, f"{shop.path}/{DECLARATION}")

    shop.pipeline("p", asset("gold.t")).write("pipelines/p/in/a.csv", "n")
    refused = volume(shop, "pipelines/p/in").sync()
    assert [finding.rule for finding in refused.findings] == ["volume-path"]
    assert "pipelines/p/in/a.csv" not in clones.read_tree(shop.environment, refused.commit).files


@pytest.mark.slow
def test_a_volume_on_s3_is_read_beside_a_local_lake(shop, s3, settings):
    for number, path in enumerate(["in/a.csv", "in/x/b.csv", "inner/c.csv"], 1):
        with s3.bucket().open_output_stream(f"lake/{path}") as file:
            file.write(f"n\n{number}\n".encode())
    settings.S3 = {**settings.S3, "endpoint_url": s3.endpoint, "access_key_id": "", "session_token": ""}
    assert "AWS_ACCESS_KEY_ID" in read(volume(shop, "s3://lake/in/"), "a.csv").message

    settings.S3 |= {"access_key_id": s3.ACCESS_KEY, "secret_access_key": s3.SECRET_KEY}
    assert read(shop, "**/*.csv") == [1, 2]
    script = "def run(ctx):\n v = ctx.volume('gold.pos.in')\n return {'text': v.read_text(*v.glob('x/*'))}"
    step = {"name": "gold.s", "pythonFile": "s.py", "materialization": "append"}
    shop.write("pipelines/p/s.py", script).pipeline(
        "p", step | {"code": {"reads": {"volumes": ["gold.pos.in"]}}}
    )
    shop.apply().run("p")
    assert shop.rows("FROM gold.s") == [("n\n2\n",)]
