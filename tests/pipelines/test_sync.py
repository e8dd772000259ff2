import re
import shutil

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from dulwich import porcelain

from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from console.errors import AlreadyExists, FailedPrecondition, NotFound, PermissionDenied, Refusal
from console.projects.models import Environment
from pipelines import actions, clones, folders
from pipelines.models import Revision, SyncState
from pipelines.queries import get_pipeline
from tests.projects import Folder, asset
from tests.repositories import Repository


def sync(environment):
    return actions.sync(environment, actor=CLI, now=timezone.now())


@pytest.fixture
def repository(home, tmp_path):
    repository = Repository(tmp_path / "warehouse").pipeline("numbers", asset("gold.numbers"))
    repository.commit("Count")
    return repository


def test_an_environment_follows_the_commits_of_its_branch_and_not_the_working_tree(repository):
    environment = actions.add_project(str(repository.path), actor=CLI)
    assert (str(environment), environment.branch, sync(environment).subject) == (
        "warehouse/prod",
        "trunk",
        "Count",
    )
    repository.pipeline("numbers", asset("gold.numbers", "SELECT 2 AS n"))
    actions.sync_all(timezone.now())
    assert Revision.objects.count() == 1
    commit = repository.commit()
    actions.sync_all(timezone.now())
    pipeline = get_pipeline(environment, "numbers")
    assert (pipeline.commit, pipeline.plan.assets[0].sql) == (commit, "SELECT 2 AS n")


def test_two_environments_follow_two_branches(repository):
    porcelain.branch_create(repository.path, "stable")
    repository.pipeline("extra", asset("gold.extra")).commit()
    stable = actions.add_project(f"file://{repository.path}", branch="stable", actor=CLI)
    staging = actions.add_project(str(repository.path), name="staging", actor=CLI)
    actions.sync_all(timezone.now())
    assert (stable.pipelines.count(), staging.pipelines.count()) == (1, 2)


def test_a_broken_commit_leaves_the_last_good_revision_running_and_says_why(shop):
    good = shop.pipeline("numbers", asset("gold.numbers", "SELECT 7 AS n")).sync()
    broken = (
        shop.pipeline("numbers", asset("gold.numbers", "SELEC 8")).pipeline("new", asset("gold.new")).sync()
    )
    state = SyncState.objects.get()
    assert (state.head, state.applied, broken.applied) == (broken, good, False)
    assert [finding.file for finding in broken.findings] == ["pipelines/numbers/pipeline.yaml"]
    assert shop.sync() == broken
    assert AuditRecord.objects.filter(action="revision.refuse").count() == 1
    assert shop.run("numbers").commit == good.commit
    assert shop.rows("FROM gold.numbers") == [(7,)]
    with pytest.raises(NotFound):
        shop.get("new")


def test_only_a_pipeline_that_changed_gets_a_new_generation(shop):
    shop.pipeline("same", asset("gold.same")).pipeline("edited", asset("gold.edited")).apply()
    shop.pipeline("edited", asset("gold.edited", "SELECT 2 AS n")).apply()
    assert (shop.get("same").version.generation, shop.get("edited").version.generation) == (1, 2)


@pytest.mark.parametrize("size", [1, 12])
def test_pipelines_and_their_schedules_are_stored_in_the_same_statements_at_any_size(shop, size):
    for count in range(size):
        shop.pipeline(f"p{count}", asset(f"gold.t{count}"), schedule={"cron": "@daily"})
    with CaptureQueriesContext(connection) as queries:
        shop.apply()
    stored = re.compile(r'INSERT INTO "(pipelines_pipeline|schedules_)')
    assert sum(bool(stored.match(query["sql"])) for query in queries) == 3
    assert shop.get(f"p{size - 1}").schedule.next_fire_at


def test_a_removed_pipeline_keeps_its_runs_and_its_data_and_can_come_back(shop):
    run = shop.pipeline("old", asset("gold.old")).pipeline("kept", asset("gold.kept")).apply().run("old")
    shutil.rmtree(shop.path / "pipelines/old")
    shop.apply()
    with pytest.raises(NotFound):
        shop.get("old")
    assert shop.rows("FROM gold.old") == [(1,)]
    assert list(shop.pipeline("old", asset("gold.old")).apply().get("old").runs.all()) == [run]


def test_a_source_that_cannot_be_read_is_recorded_until_it_can(repository):
    environment = actions.add_project(str(repository.path), actor=CLI)
    applied = sync(environment)
    moved = repository.path.rename(repository.path.with_name("moved"))
    actions.sync_all(timezone.now())
    assert "Cannot read" in SyncState.objects.get(applied=applied).error
    moved.rename(repository.path)
    actions.sync_all(timezone.now())
    assert SyncState.objects.get().error == ""


def test_a_missing_branch_or_folder_adds_nothing(repository, tmp_path):
    with pytest.raises(FailedPrecondition, match=r"no branch 'mian'.*trunk"):
        actions.add_project(str(repository.path), branch="mian", actor=CLI)
    with pytest.raises(NotFound, match="no folder"):
        actions.add_project(str(tmp_path / "absent"), actor=CLI)
    assert not Environment.objects.exists()


def test_a_sources_credentials_are_never_shown():
    assert (
        Environment(source="https://bot:p@ss@example.com/x.git").shown_source == "https://example.com/x.git"
    )


def test_a_second_folder_of_the_same_name_is_refused_unless_it_replaces_the_first(shop, tmp_path):
    twin = Folder(tmp_path / "elsewhere" / "shop")
    with pytest.raises(AlreadyExists, match="--slug"):
        actions.follow_folder(twin.path, actor=CLI)
    assert actions.add_project(str(twin.path), replace=True, actor=CLI) == shop.environment
    assert actions.follow_folder(twin.path, actor=CLI) == shop.environment


def test_only_an_admin_of_the_organisation_chooses_a_source(repository, outsider):
    with pytest.raises(PermissionDenied):
        actions.add_project(str(repository.path), slug="elsewhere", actor=outsider)


def test_a_link_in_git_is_refused_rather_than_passed_over(repository):
    (repository.path / "pipelines/numbers/extra.sql").symlink_to("pipeline.yaml")
    repository.commit()
    revision = sync(actions.add_project(str(repository.path), actor=CLI))
    assert [(finding.file, finding.rule) for finding in revision.findings] == [
        ("pipelines/numbers/extra.sql", "file-unreadable")
    ]


def test_a_folder_is_read_without_its_editors_files_its_data_or_its_loops(folder):
    folder.pipeline("numbers", asset("gold.numbers"))
    folder.write("pipelines/numbers/.pipeline.yaml.swp", "x").write("data/big.csv", "x")
    (folder.path / "pipelines/numbers/loop").symlink_to(folder.path / "pipelines")
    tree = folders.read_folder(folder.path)
    assert (list(tree.files), tree.findings) == (["pipelines/numbers/pipeline.yaml"], [])


def test_a_file_past_the_size_limit_refuses_the_revision_until_it_is_gone(shop):
    shop.pipeline("numbers", asset("gold.numbers")).apply().write("pipelines/numbers/files/big.csv", "")
    big = shop.path / "pipelines/numbers/files/big.csv"
    with big.open("wb") as file:
        file.truncate(folders.MAX_FILE_BYTES + 1)
    assert [finding.rule for finding in shop.sync().findings] == ["file-too-large"]
    big.unlink()
    assert shop.sync().applied


def test_a_sync_that_was_overtaken_does_not_put_back_the_older_commit(
    repository, settings, tmp_path, monkeypatch
):
    environment = actions.add_project(str(repository.path), actor=CLI)
    read_tree, newer = clones.read_tree, []

    def stall_while_another_machine_syncs(*arguments):
        monkeypatch.setattr(clones, "read_tree", read_tree)
        tree, own_home = read_tree(*arguments), settings.HOME
        newer.append(repository.pipeline("numbers", asset("gold.numbers", "SELECT 2 AS n")).commit())
        settings.HOME = tmp_path / "another home"
        sync(environment)
        settings.HOME = own_home
        return tree

    monkeypatch.setattr(clones, "read_tree", stall_while_another_machine_syncs)
    assert [sync(environment).commit] == [revision.commit for revision in Revision.objects.all()] == newer


def test_two_machines_that_read_one_folder_agree_on_its_commit(shop, settings, tmp_path):
    shop.pipeline("numbers", asset("gold.numbers")).sync()
    second = shop.pipeline("numbers", asset("gold.numbers", "SELECT 2 AS n")).sync()
    settings.HOME = tmp_path / "another home"
    assert shop.sync() == second


def test_a_lake_that_cannot_be_written_is_refused_and_shown(shop, home):
    (home / "lake").write_text("not a folder")
    shop.write("pipelines/numbers/files/n.csv", "n\n1\n").pipeline("numbers", asset("gold.numbers"))
    with pytest.raises(Refusal, match="lake"):
        shop.sync()
    assert "lake" in SyncState.objects.get().error


def test_an_environment_is_removed_only_while_it_has_no_runs(shop, tmp_path):
    mistake = Folder(tmp_path / "mistake").pipeline("numbers", asset("gold.numbers"))
    environment = actions.follow_folder(mistake.path, actor=CLI)
    sync(environment)
    actions.remove_environment(environment, actor=CLI)
    shop.pipeline("numbers", asset("gold.numbers")).apply().start("numbers")
    with pytest.raises(FailedPrecondition, match="has runs"):
        actions.remove_environment(shop.environment, actor=CLI)
    assert [str(each.environment) for each in Revision.objects.all()] == ["shop/dev"]
    assert shop.get("numbers").version


def test_a_path_inside_a_project_means_that_project(folder):
    folder.pipeline("numbers", asset("gold.numbers"))
    for inside in ("pipelines", "pipelines/numbers", "pipelines/numbers/pipeline.yaml"):
        assert folders.project_folder(folder.path / inside) == folder.path
