import hashlib

import pytest

from pipelines.spec.listing import FileUse, list_folder
from tests.pipelines.spec.projects import asset, beside, plan_of


def listed(folder, *uses, names_design_doc=False):
    return list_folder(folder, uses, names_design_doc)


def test_files_are_listed_by_role_and_then_by_path():
    expected = [
        ("DESIGN.md", "design"),
        ("flows/a.yaml", "flow"),
        ("b.sql", "sql"),
        ("models/a.sql", "sql"),
        ("a.py", "python"),
        ("a.scala", "scala"),
        ("files/a.sql", "other"),
        ("notes.txt", "other"),
    ]
    listing = listed({path: b"x" for path, _ in reversed(expected)})
    assert [(file.path, file.role) for file in listing.files] == expected


def test_a_compiled_pipeline_lists_its_folder_without_pipeline_yaml():
    [file] = plan_of(asset("sqlFile: a.sql") | beside({"a.sql": "SELECT 1"})).pipelines[0].listing.files
    assert (file.path, file.size_bytes, file.used_by, file.problem) == ("a.sql", 8, ("gold.orders",), "")
    assert file.sha256 == hashlib.sha256(b"SELECT 1").hexdigest()


def test_users_match_on_the_cleaned_path_in_the_order_declared():
    names = {
        "z": " ./models//a.sql/ ",
        "a": "models/a.sql",
        "b": "/models/a.sql",
        "c": "../models/a.sql",
        "d": "Models/a.sql",
    }
    [file] = listed({"models/a.sql": b""}, *(FileUse(*use) for use in names.items())).files
    assert file.used_by == ("z", "a")


def test_a_model_names_the_flow_that_its_asset_names():
    flow, model = listed(
        {"flows/a.yaml": b"", "models/a.sql": b""}, FileUse("a", "models/a.sql", "flows/a.yaml")
    ).files
    assert (flow.used_by, flow.problem, flow.generated_from) == (("a",), "", "")
    assert model.generated_from == "flows/a.yaml"


@pytest.mark.parametrize(
    ("path", "content", "problem"),
    [
        ("files/a.csv", b"a" * 256 * 1024, ""),
        ("files/a.csv", b"a" * (256 * 1024 + 1), "too_big"),
        ("files/a.csv", b"\xff", "not_text"),
        ("files/a.csv", b"a\0", "not_text"),
        *(
            (f"files/{name}", b"", "bad_name")
            for name in ("A.csv", "a b.csv", "a.tar.gz", "a", "a.CSV", "v1.0/a.csv", "é.csv")
        ),
        ("a" * 251 + ".csv", b"", ""),
        ("a" * 252 + ".csv", b"", "bad_name"),
        *((path, b"", "unused") for path in ("a.sql", "flows/a.yaml", "DESIGN.md")),
        ("a.py", b"", ""),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_file_has_at_most_one_problem(path, content, problem):
    assert listed({path: content}).files[0].problem == problem


def test_a_named_design_document_has_no_problem_and_no_users():
    [file] = listed({"DESIGN.md": b"#"}, names_design_doc=True).files
    assert (file.problem, file.used_by) == ("", ())


def test_an_empty_folder_has_the_digest_of_no_bytes():
    assert listed({}).digest == f"v1:{hashlib.sha256().hexdigest()}"


def test_the_digest_follows_paths_and_bytes_and_nothing_else():
    digest = listed({"a.sql": b"1"}).digest
    assert len({digest, listed({"a.sql": b"2"}).digest, listed({"b.sql": b"1"}).digest}) == 3
    assert (
        listed({"Bad.sql": b"", "flows/Bad.yaml": b"", "a.sql": b"1"}, FileUse("a", "a.sql")).digest == digest
    )


@pytest.mark.parametrize("path", ["DESIGN.md", "flows/a.yaml"])
def test_a_design_document_or_a_flow_makes_the_digest_v2(path):
    assert listed({path: b""}).digest.startswith("v2:")


def test_past_100_files_the_first_by_path_are_listed_and_all_are_in_the_digest():
    hundred = {f"files/{number:03}.csv": b"" for number in range(100)}
    more = listed(hundred | {"models/a.sql": b""})

    assert listed(hundred).warnings == ()
    assert more.warnings == ("too_many_files",)
    assert [file.path for file in more.files] == list(hundred)
    assert more.digest != listed(hundred).digest


def test_a_large_folder_gets_one_warning_and_the_count_is_judged_first():
    large = {"Bad Name": b"a" * (4 * 1024 * 1024 + 1)}
    assert listed(large).warnings == ("too_large",)
    assert listed(large | {f"{number}.sql": b"" for number in range(100)}).warnings == ("too_many_files",)
