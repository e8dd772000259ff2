"""Trim, default, pattern, required, privacy, script and filter, in that order."""

import base64
import hashlib
import json
import threading

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from pipelines.plane.failures import Stopped, TaskFailed
from pipelines.plane.orders import BoundValue
from pipelines.plane.records.contract import Counts, FileRefused
from pipelines.plane.stopping import StopSignal
from pipelines.spec.load_plans import HASHES
from tests.pipelines.records.conversions import converted

PEOPLE = {"id": "integer!", "email": "string", "note": "string"}
EMAIL = {"name": "email", "pattern": ".+@.+", "privacy": "sha256"}


def test_each_stage_sees_what_the_one_before_it_left():
    outcome = converted(
        'id,E-mail,status,Unit Price\n1, a@b ,  ,2\n2,a@b,test,2\n3,ab,new,2\n,a@b,,2\n5,,"",2\n',
        {"id": "integer!", "email": "string", "status": "string!", "total": "integer", "label": "string"},
        columns=[
            {
                "name": "email",
                "source": "E-mail",
                "trim": True,
                "pattern": r"\w@\w",
                "privacy": "upper(email)",
            },
            {"name": "status", "trim": True, "default": "new"},
            {"name": "total", "script": "id * unit_price::INTEGER * getvariable('factor')"},
            {"name": "label", "script": "concat_ws(' ', email, total, getvariable('rl_file_name'))"},
        ],
        filter="status <> 'test'",
        variables=(BoundValue(name="factor", type="integer", value="10"),),
    )
    assert outcome.rows == [(1, "A@B", "new", 20, "A@B 20 a.csv"), (5, None, "", 100, "100 a.csv")]
    assert outcome.places == [(4, "email"), (5, "id")]
    assert outcome.counts == (Counts(loaded=2, filtered=1, rejected=2),)


def test_sql_that_fails_on_one_record_rejects_that_record():
    outcome = converted(
        "n,flag\n4,true\nx,true\n3,true\n,true\n6,maybe\n8,\n",
        {"half": "integer!"},
        columns=[{"name": "half", "script": "n::INTEGER / 2"}],
        filter="flag::BOOLEAN",
    )
    assert (outcome.values, outcome.counts[0].filtered) == ([2], 1)
    assert [reason for *_, reason, _ in outcome.rejects] == [
        "The script failed on this record.",
        "The script gave a value that is not a whole number that fits an integer.",
        "The column is required, and the script gave NULL.",
        "The filter failed on this record.",
    ]


def test_each_kind_of_privacy_masks_its_column():
    words = [*HASHES, "hide", "aes"]
    columns = [{"name": f"as_{word}", "source": "name", "privacy": word, "secret_ref": "k"} for word in words]
    content = "id,name\n1,Zoë\n2,Zoë\n3,\n"
    first, second, empty = converted(content, columns=columns, secrets={"k": "sesame"}).rows
    assert first[1:6] == (*(hashlib.new(word, "Zoë".encode()).hexdigest() for word in HASHES), None)
    key = HKDF(SHA256(), length=64, salt=None, info=b"headrace privacy").derive(b"sesame")
    assert AESSIV(key).decrypt(base64.b64decode(first[6]), None).decode() == "Zoë"
    assert (second[1:], set(empty[1:])) == (first[1:], {None})
    with pytest.raises(TaskFailed, match="HEADRACE_SECRET_K"):
        converted(content, columns=columns)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,email,note\n1,hush,\nhush@x,a@b,\n2,b,hush@x\n3,hush@x\n4,"hush@x,\n'),
        ("a.jsonl", '{"id":1,"email":"hush"}\n{"id":2,"email":"hush@x"\n["hush@x"]\n{"mail":"hush@x"}\n'),
    ],
)
def test_no_rejected_record_shows_a_private_value(name, content):
    outcome = converted(content, PEOPLE, name=name, columns=[EMAIL])
    assert len(outcome.rejects) >= 4
    assert json.loads(outcome.rejects[0][4])["email"] == "***"
    assert "hush" not in repr(outcome)


@pytest.mark.parametrize(
    ("content", "privacy"),
    [
        ("1,hush@x,a\n2,b@c,d", "md5"),
        ("1,hush@x,note\n2,b@c,d", "md5"),
        ("id,email\n1,hush@x", "error(email)"),
        ("id,email\n1,hush@x", "(SELECT email::INTEGER)"),
    ],
)
def test_no_refusal_shows_a_private_value(content, privacy):
    with pytest.raises(FileRefused) as refusal:
        converted(content, PEOPLE, columns=[EMAIL | {"privacy": privacy}])
    assert "hush" not in str(refusal.value)


def test_a_script_cannot_reach_a_private_field_by_its_name_in_the_file():
    columns = [EMAIL | {"source": "address"}, {"name": "note", "script": "address"}]
    with pytest.raises(FileRefused, match=r"script of note.*address"):
        converted("id,address\n1,a@b", PEOPLE, columns=columns)


def test_with_no_table_a_misspelt_private_column_refuses_the_file():
    with pytest.raises(FileRefused, match="no column email"):
        converted("id,address\n1,a@b", columns=[EMAIL])


def test_a_script_reads_no_file_outside_the_conversion(tmp_path):
    (tmp_path / "other.txt").write_text("x")
    script = f"(SELECT content FROM read_text('{tmp_path}/other.txt'))"
    with pytest.raises(FileRefused, match="Permission"):
        converted("id\n1", PEOPLE, columns=[{"name": "note", "script": script}])


def test_a_stop_interrupts_the_engine():
    stop = StopSignal()
    threading.Timer(0.3, stop.request).start()
    with pytest.raises(Stopped):
        converted("id\n1", filter="(SELECT sum(hash(range)) FROM range(1000000000000)) > 0", stop=stop)
