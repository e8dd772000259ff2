import pytest

from pipelines.spec.tree import is_project_file


@pytest.mark.parametrize(
    "path",
    ["layers/a.yaml", "tables/a/b.yml", "volumes/a/b/c.yaml", "pipelines/a/files/b.bin", "pipeline.yaml"],
)
def test_declarations_and_likely_attempts_at_them_reach_the_compiler(path):
    assert is_project_file(path)


@pytest.mark.parametrize(
    "path",
    [
        *("README.md", "compose.yaml", "data/a.yaml", "tables/notes.md", "volumes/a/b/c/incoming/d.yaml"),
        *("pipelines/a/.b.sql.swp", "pipelines/a/b.sql~", "pipelines/a/__pycache__/b.pyc", "pipelines/../a"),
    ],
)
def test_data_notes_and_the_scratch_files_of_editors_do_not(path):
    assert not is_project_file(path)
