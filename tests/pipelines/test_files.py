import shutil
from hashlib import sha256

import pytest
from django.db import DatabaseError

from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from console.errors import NotFound, PermissionDenied, Refusal
from pipelines import files
from pipelines.credentials import holds_credential
from tests.projects import asset

CONTENTS = {
    "models/n.sql": b"SELECT 1 AS n\r\n",
    "files/big.csv": b"n\n" * (128 * 1024 + 1),
    "files/latin.csv": b"caf\xe9",
    "files/nul.csv": b"a\0b",
    "files/Bad Name.csv": b"n\n",
    "files/settings.txt": b"host=db password=hunter22",
}


@pytest.fixture
def shop(shop):
    for path, content in CONTENTS.items():
        shop.write(f"pipelines/p/{path}", content)
    return shop.pipeline(
        "p", {"name": "gold.n", "sqlFile": "models/n.sql", "materialization": "snapshot"}
    ).apply()


def read(shop, path, digest=None, actor=CLI):
    digest = sha256(CONTENTS.get(path, b"")).hexdigest() if digest is None else digest
    return files.read_file(shop.get("p"), path, digest, actor=actor)


def reason(*arguments):
    with pytest.raises(Refusal) as refusal:
        read(*arguments)
    return refusal.value.reason


def test_a_file_is_read_whole_at_the_commit_where_the_listing_last_changed_and_audited(shop, engineer):
    first_commit = shop.get("p").commit
    edited = {"name": "gold.n", "sqlFile": "models/n.sql", "materialization": "append"}
    shop.pipeline("p", edited).pipeline("other", asset("gold.other")).apply()
    text = read(shop, "models/n.sql", actor=engineer)
    assert (text.content, text.commit) == ("SELECT 1 AS n\r\n", first_commit)
    record = AuditRecord.objects.get(action="pipeline.file.read")
    assert (record.actor_name, record.detail["path"]) == ("an-engineer", "models/n.sql")


def test_a_viewer_may_not_read_a_file_and_an_outsider_sees_none(shop, viewer, outsider):
    with pytest.raises(PermissionDenied):
        read(shop, "models/n.sql", actor=viewer)
    with pytest.raises(NotFound):
        read(shop, "models/n.sql", actor=outsider)


def test_each_refusal_gives_its_reason_and_records_no_read(shop):
    malformed = [
        "",
        "/etc/hosts",
        "../p/models/n.sql",
        "models//n.sql",
        "./models/n.sql",
        "a\0",
        "\ud800",
        "x" * 256,
    ]
    assert {reason(shop, path) for path in malformed} == {"file_path"}
    assert {reason(shop, "models/n.sql", digest) for digest in ("", "A" * 64, "a" * 63)} == {"file_path"}
    assert reason(shop, "models/n.sql", "a" * 64) == "file_listing_moved"
    assert {path: reason(shop, path) for path in ["pipeline.yaml", *list(CONTENTS)[1:]]} == {
        "pipeline.yaml": "file_not_listed",
        "files/big.csv": "file_too_big",
        "files/latin.csv": "file_not_text",
        "files/nul.csv": "file_not_text",
        "files/Bad Name.csv": "file_unreadable_name",
        "files/settings.txt": "file_withheld",
    }
    assert not AuditRecord.objects.filter(action="pipeline.file.read").exists()


def test_a_clone_that_lacks_the_file_or_holds_other_bytes_gives_no_text(shop, home):
    old_commit = shop.get("p").commit
    shop.write("pipelines/p/models/n.sql", "SELECT 2 AS n").apply()
    digest = sha256(b"SELECT 2 AS n").hexdigest()
    shop.get("p").versions.update(files_commit=old_commit)
    assert reason(shop, "models/n.sql", digest) == "file_source_mismatch"
    shutil.rmtree(home / "clones")
    (shop.path / "pipelines/p/models/n.sql").unlink()
    assert reason(shop, "models/n.sql", digest) == "file_source_unavailable"


def test_a_server_with_another_home_reads_a_followed_folder_until_the_file_changes(shop, home):
    shutil.rmtree(home / "clones")
    assert read(shop, "models/n.sql").content == "SELECT 1 AS n\r\n"
    shop.write("pipelines/p/models/n.sql", "SELECT 2 AS n")
    with pytest.raises(Refusal, match="follows a folder"):
        read(shop, "models/n.sql")


@pytest.mark.parametrize(
    ("step", "expected"), [("record", "unavailable_retry"), ("holds_credential", "file_withheld")]
)
def test_no_text_is_given_if_the_audit_or_the_check_cannot_run(shop, monkeypatch, step, expected):
    def fail(*arguments, **options):
        raise DatabaseError

    monkeypatch.setattr(files, step, fail)
    assert reason(shop, "models/n.sql") == expected


@pytest.mark.parametrize(
    "text",
    [
        "CREATE SECRET (TYPE s3, KEY_ID 'a', SECRET 'wJalrXUtnFEMI')",
        "ATTACH 'dbname=shop user=etl password=hunter22' AS shop",
        "url = 'postgresql://etl:hunter22@db/shop'",
        'PASSWORD = "hunter22"  # pragma: allowlist secret',
        '{"api_key": "0123abcd"}',
        "db_password: hunter22\r\n",
        "key " + "AKIA" + "IOSFODNN7EXAMPLE",
        "x" * 5000 + " -----BEGIN RSA " + "PRIVATE KEY-----",
    ],
)
def test_a_credential_is_recognised(text):
    assert holds_credential(text)


@pytest.mark.parametrize(
    "text",
    [
        "SELECT user_id, password_changed_at, token FROM silver.logins WHERE token = other.token",
        "SELECT md5('5d41402abc4b2a76b9719d911017c592')",
        "The password is kept in the worker's environment.",
        "password=${DB_PASSWORD}",
        "connect(password=os.environ['DB_PASSWORD'])",
        "id,token,secret\n1,2,3\n",
    ],
)
def test_ordinary_text_is_not_taken_for_a_credential(text):
    assert not holds_credential(text)
