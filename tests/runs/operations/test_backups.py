import json
import sqlite3
import stat
import zipfile
from contextlib import closing

import pytest
from django.utils import timezone

from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from console.errors import Refusal
from console.locks import try_lock
from runs.operations import backing_up
from runs.operations.backing_up import back_up
from runs.operations.restoring import restore
from tests.projects import asset

VOLUME_FILE = "lake/shop/dev/volumes/drop/a.csv"


def change(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def contents(home):
    files = (path for path in home.rglob("*") if path.is_file() and "lock" not in str(path.relative_to(home)))
    return {path: path.read_bytes() for path in files}


@pytest.fixture
def small_home(home):
    change(home / "headrace.sqlite3", "CREATE TABLE django_migrations (app, name)")
    (home / VOLUME_FILE).parent.mkdir(parents=True)
    (home / VOLUME_FILE).write_text("first")
    change(home / "lake/shop/dev/catalog.sqlite3", "CREATE TABLE commits (n)")
    return home


@pytest.mark.slow
def test_a_backup_of_a_running_home_comes_back_whole_and_goes_on_working(installation, folder, tmp_path):
    def run(name):
        return json.loads(installation.command("run", name, "--json", cwd=folder.path).stdout)

    folder.pipeline("ice", asset("gold.ice", materialization="append"))
    folder.pipeline("duck", asset("gold.duck", "FROM gold.ice", "append"), routing={"format": "ducklake"})
    file, home = tmp_path / "backup.zip", installation.home
    server = installation.up(folder.path)
    run("ice")
    run("duck")
    installation.command("backup", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    server.stop()
    lost = home.rename(tmp_path / "lost")

    installation.command("restore", file)
    assert (home / "secret-key").read_text() == (lost / "secret-key").read_text()
    run("duck")  # reads one format, and adds to the other
    assert installation.query("FROM gold.duck", folder.path) == [{"n": 1}] * 2
    assert installation.records("SELECT number FROM runs_run ORDER BY created_at") == [(1,), (1,), (2,)]


def test_a_change_during_the_copy_starts_it_again_or_refuses_it(small_home, tmp_path, monkeypatch):
    catalog, copy_database = small_home / "lake/shop/dev/catalog.sqlite3", backing_up._copy_database
    changes = [
        lambda: change(catalog, "INSERT INTO commits VALUES (1)"),
        lambda: (small_home / VOLUME_FILE).write_text("second"),
    ]

    def copy_and_meddle(source, path):
        copy_database(source, path)
        if changes:
            changes.pop(0)()

    monkeypatch.setattr(backing_up, "_copy_database", copy_and_meddle)
    monkeypatch.setattr(backing_up, "_REST_SECONDS", 0)
    back_up(tmp_path / "b.zip", actor=CLI)
    with zipfile.ZipFile(tmp_path / "b.zip") as archive:
        assert archive.read(VOLUME_FILE) == b"second"
        assert change(
            archive.extract("lake/shop/dev/catalog.sqlite3", tmp_path), "SELECT n FROM commits"
        ) == [(1,)]

    changes.append(lambda: change(catalog, "DELETE FROM commits"))
    monkeypatch.setattr(backing_up, "_PATIENCE_SECONDS", -1)
    with pytest.raises(Refusal, match="Place a hold"):
        back_up(tmp_path / "busy.zip", actor=CLI)
    assert not [*tmp_path.glob("*busy*"), *small_home.glob("backup-*")]


def test_each_refusal_leaves_the_home_as_it_was(small_home, tmp_path, settings):
    file = tmp_path / "b.zip"
    back_up(file, actor=CLI)
    before = contents(small_home)

    def refused(why, action, *arguments, **options):
        with pytest.raises(Refusal, match=why):
            action(*arguments, actor=CLI, **options)
        assert contents(small_home) == before

    def not_restored(why, path=file, replace=True):
        refused(why, restore, path, replace=replace, now=timezone.now())

    def altered(name, content=b"x", mode=stat.S_IFREG):
        """The backup, with this in the place of the entry of that name, or else of the volume's file."""
        with zipfile.ZipFile(file) as source, zipfile.ZipFile(tmp_path / "odd.zip", "w") as target:
            for entry in source.infolist():
                if entry.filename != (name if name in source.namelist() else VOLUME_FILE):
                    target.writestr(entry.filename, source.read(entry))
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            target.writestr(entry, content)
        return tmp_path / "odd.zip"

    refused("exists", back_up, file)
    refused("outside it", back_up, small_home / "b.zip")
    not_restored("Add --replace", replace=False)
    with (small_home / "executor.lock").open("a") as executor:
        assert try_lock(executor)
        not_restored("is in use")
    not_restored("Cannot read", tmp_path / "absent.zip")
    for name in ("../outside", "lake/../../outside", str(tmp_path / "outside"), "locks/home"):
        not_restored("does not belong", altered(name))
    not_restored("does not belong", altered("lake/link", str(tmp_path), stat.S_IFLNK))
    not_restored("in the backup is damaged", altered("headrace.sqlite3", b"no database" * 99))
    whole = altered(VOLUME_FILE, b"some rows").read_bytes()
    for damaged in (whole[:-30], whole.replace(b"some rows", b"some cows")):
        (tmp_path / "odd.zip").write_bytes(damaged)
        not_restored("not a whole Headrace backup", tmp_path / "odd.zip")
    settings.HOME = tmp_path / "elsewhere"
    not_restored(f"HEADRACE_HOME={small_home}")
    assert not settings.HOME.exists()
    settings.IS_EMBEDDED = False
    not_restored("pg_dump")
    refused("pg_dump", back_up, tmp_path / "c.zip")


def test_replacing_sets_the_old_contents_aside_even_if_they_are_damaged(small_home, tmp_path):
    back_up(tmp_path / "b.zip", actor=CLI)
    (small_home / VOLUME_FILE).write_text("later")
    with closing(sqlite3.connect(small_home / "headrace.sqlite3")) as reader:
        reader.execute("PRAGMA journal_mode = WAL")
        reader.execute("SELECT * FROM django_migrations").fetchall()
        with pytest.raises(Refusal, match="is in use"):
            restore(tmp_path / "b.zip", replace=True, actor=CLI, now=timezone.now())
    (small_home / "headrace.sqlite3").write_text("damaged" * 99)
    aside = restore(tmp_path / "b.zip", replace=True, actor=CLI, now=timezone.now()).set_aside
    assert [(each / VOLUME_FILE).read_text() for each in (small_home, aside)] == ["first", "later"]
    assert AuditRecord.objects.filter(action__in=["home.backup", "home.restore"]).count() == 2
