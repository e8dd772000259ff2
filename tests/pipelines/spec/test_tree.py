import pytest

from pipelines.folders import read_folder
from pipelines.spec.tree import is_project_file
from pipelines.validation import compile_tree
from tests.projects import asset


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
        *("pipelines/a/files/#b.csv#", "pipelines/a/files/~$b.csv"),
    ],
)
def test_data_notes_and_the_scratch_files_of_editors_do_not(path):
    assert not is_project_file(path)


def test_a_data_file_may_start_with_a_number_sign(folder):
    folder.pipeline("a", asset("gold.a", "FROM read_csv('files/*.csv')"))
    folder.write("pipelines/a/files/1.csv", "n\n1\n").write("pipelines/a/files/#2 batch.csv", "n\n2\n")
    (pipeline,) = compile_tree(read_folder(folder.path)).plan.pipelines
    assert set(pipeline.data_files) == {"files/1.csv", "files/#2 batch.csv"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Layers", "layers"),
        ("table", "tables"),
        ("tabels", "tables"),
        ("pipeline", "pipelines"),
        ("storage-rules", "storagerules"),
    ],
)
def test_a_declaration_in_a_nearly_right_folder_is_reported(folder, written, meant):
    folder.pipeline("a", asset("gold.a")).declare(f"{written}/gold.yaml", "Layer", "gold", {})
    folder.write("environment/conda.yaml", "name: another tool's")
    (finding,) = compile_tree(read_folder(folder.path)).findings
    assert (finding.file, finding.rule) == (f"{written}/gold.yaml", "file-misplaced")
    assert f"{meant}/" in finding.remedy
