import io
import json
import os
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from console.accounts.actors import CLI
from console.audit.models import AuditRecord
from console.errors import AlreadyExists, InvalidArgument, Unavailable
from runs.arrivals import listings
from runs.arrivals.actions import deliver_file, replay_file
from tests.pages import SHOP, client_of, read, text_of
from tests.runs.arrivals.landing import VOLUME, declare_load, declare_volume

PAGE = f"{SHOP}/volumes/{VOLUME}/"
MARKUP = "orders-<img src=x>'.csv"


def upload(actor, name, content=b"id,note\n1,a\n"):
    file = SimpleUploadedFile(name, content)
    return text_of(client_of(actor).post(f"{PAGE}upload/", {"file": file}, follow=True))


def replay_first(actor, area):
    client = client_of(actor)
    address = re.search(r'name="file" value="(.*?)"', client.get(f"{PAGE}?area={area}").text)[1]
    return text_of(client.post(f"{PAGE}replay/", {"file": address}, follow=True))


def command(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), "--project", "shop", stdout=output)
    return output.getvalue()


def test_an_upload_says_what_takes_it_and_replaces_nothing(landing, engineer, settings):
    declare_load(landing.shop).apply()
    taken = "is now in incoming. The next run of orders loads it into bronze.pos.orders. Start orders"
    assert f"{MARKUP} {taken}" in upload(engineer, MARKUP, b"first")
    assert "No load takes it, because its name matches no load's pattern" in upload(engineer, "notes.txt")
    assert "Nothing was uploaded. incoming/orders-<img" in upload(engineer, MARKUP, b"second")
    settings.LARGEST_UPLOAD_BYTES = 4
    assert "An upload may be at most 4 B" in upload(engineer, "orders-big.csv", b"12345")
    assert landing.names_in("incoming") == ["notes.txt", MARKUP]
    assert (landing.folder / "incoming" / MARKUP).read_bytes() == b"first"
    recorded = AuditRecord.objects.filter(action="volume.upload", principal=engineer.principal)
    assert sorted(record.detail["file"] for record in recorded) == ["notes.txt", MARKUP]


def test_a_bad_name_a_broken_copy_or_a_name_taken_meanwhile_leaves_nothing_behind(landing):
    volume = landing.apply().shop.environment.volumes.get()
    for name in ("", "../up.csv", "/root.csv", ".hidden", "a\\b", "a\nb", "a\udce9", "é" * 128, "orders.tmp"):
        with pytest.raises(InvalidArgument, match="The file's name"):
            deliver_file(volume, name, io.BytesIO(b"x"), actor=CLI)
    for path in ("incoming/a", "archive/../incoming/a", "archive/", "unresolved/.reasons/a.json"):
        with pytest.raises(InvalidArgument, match="Name a file in archive/"):
            replay_file(volume, path, actor=CLI, now=landing.now)

    class Broken(io.BytesIO):
        def read(self, size):
            raise OSError("No space left on device")

    class Overtaken(io.BytesIO):
        def read(self, size):
            landing.drop("orders.csv", content="the sender's")
            return super().read(size)

    with pytest.raises(Unavailable, match="No space left"):
        deliver_file(volume, "orders.csv", Broken(), actor=CLI)
    with pytest.raises(AlreadyExists):
        deliver_file(volume, "orders.csv", Overtaken(b"ours"), actor=CLI)
    assert [file.read_text() for file in (landing.folder / "incoming").iterdir()] == ["the sender's"]


def test_a_batch_is_loaded_alone_and_its_rejects_are_shown_to_those_who_may_read_them(
    landing, engineer, viewer
):
    shop = declare_load(landing.shop)
    assert "No loads to show" in read(engineer, f"{landing.declare().rule.volume.get_absolute_url()}loads/")
    (run,) = landing.drop(MARKUP, content="id,note\n1,a\n0,b\nten,<b>bold</b>\n2,c\n").look()
    landing.drop("orders-late.csv").shop.work(run)
    assert (run.status, landing.names_in("incoming")) == ("succeeded", ["orders-late.csv"])

    load = f"/runs/{run.pk}/loads/bronze.pos.orders/"
    assert f'hx-get="{load}"' in client_of(engineer).get(run.get_absolute_url()).text
    assert "needs table.query" in read(viewer, run.get_absolute_url())
    assert f"{MARKUP} 4 2 1 1" in read(engineer, load, headers={"HX-Request": "true"})
    assert f"{MARKUP} 4 2 1 1" in read(engineer, f"{PAGE}loads/")
    rejected = read(engineer, load, query_params={"file": MARKUP}).partition("Reason, and the record")[2]
    assert rejected.startswith(f" {MARKUP} 4 id")
    assert "<b>bold</b>" in rejected
    assert "Succeeded Run #1 1" in read(viewer, f"{SHOP}/pipelines/orders/triggers/")

    columns = [{"name": "id", "type": "integer"}, {"name": "note", "type": "string"}]
    access = {"columns": [{"column": "note", "visibleTo": ["group:tills"]}]}
    shop.declare("tables/bronze/pos/orders.yaml", "Table", "orders", {"columns": columns, "access": access})
    shop.apply()
    assert "Withheld" in read(engineer, load)
    assert "No loads to show" in read(engineer, f"{PAGE}loads/")


@pytest.mark.parametrize(
    ("bad", "said"), [(0, ""), (1, "1 record was rejected."), (2, "2 records were rejected.")]
)
def test_a_terminal_says_how_many_records_a_green_load_rejected(landing, capsys, bad, said):
    declare_load(landing.shop)
    (run,) = landing.declare().drop("orders.csv", content="id,note\n1,a\n2,b\n" + "ten,c\n" * bad).look()
    landing.shop.work(run)
    call_command("runs", "show", str(run.pk))
    lines = [line.strip() for line in capsys.readouterr().out.splitlines() if "rejected" in line]
    assert lines == ([f"{said} _audit.rejected says why."] if bad else [])


def test_an_unresolved_file_has_its_reason_and_a_replay_starts_the_rule_again(landing, engineer, viewer):
    declare_load(landing.shop)
    (run,) = landing.declare().drop("orders-1.csv", content="id,note\n<i>one</i>,a\n").look()
    landing.shop.work(run)
    assert "<i>one</i>" in read(engineer, f"{PAGE}?area=unresolved")
    for_viewer = read(viewer, f"{PAGE}?area=unresolved")
    assert ("Only those who may read all of that table" in for_viewer, "<i>" in for_viewer) == (True, False)
    # The scheduler has not looked since the file left.
    assert "The rule orders starts orders, which loads it" in replay_first(engineer, "unresolved")
    assert landing.batches() == [("quiet", "orders-1.csv")]


def test_an_archived_file_of_any_name_is_replayed_and_a_big_archive_is_cut(landing, engineer, monkeypatch):
    name = os.fsdecode(b"orders-\xe9\n.csv")
    landing.apply().drop(name, area="archive")
    assert "is now in replay" in replay_first(engineer, "archive")
    assert landing.names_in("replay") == [name]

    monkeypatch.setattr(listings, "MOST_LISTED", 3)
    landing.drop(*(f"day-{day}.csv" for day in range(5)), area="archive")
    page = read(engineer, f"{PAGE}?area=archive")
    assert (page.count("day-"), "There are more than 3 files here" in page) == (3, True)
    assert re.findall(r"day-.\.csv", read(engineer, f"{PAGE}?area=archive&q=DAY-4")) == ["day-4.csv"]


def test_looking_creates_no_folder_and_a_missing_one_is_named(landing, engineer, tmp_path, home):
    declare_volume(landing.shop, str(tmp_path / "unmounted")).apply()
    assert "Not reachable from here" in read(engineer, f"{SHOP}/volumes/")
    assert f"has no folder {tmp_path}/unmounted" in read(engineer, PAGE)
    assert "Nothing was uploaded" in upload(engineer, "orders.csv")
    declare_volume(landing.shop, "")
    landing.declare().look()
    assert "Nothing is in incoming" in read(engineer, PAGE)
    assert not (tmp_path / "unmounted").exists()
    assert not (home / "lake/shop/dev/volumes").exists()
    upload(engineer, "orders.csv")
    assert landing.batches() == [("quiet", "orders.csv")]


def test_a_closed_layer_hides_its_volumes_and_their_rules(landing, engineer):
    landing.shop.table("bronze.pos.orders", n="integer")
    landing.shop.declare("layers/bronze.yaml", "Layer", "bronze", {"access": {"read": ["group:tills"]}})
    landing.declare()
    assert "has no volume" in read(engineer, PAGE, status=404)
    assert VOLUME not in read(engineer, f"{SHOP}/volumes/") + read(
        engineer, f"{SHOP}/pipelines/orders/triggers/"
    )


def test_the_commands_deliver_list_and_replay(landing, tmp_path):
    (tmp_path / "local.csv").write_text("abc")
    landing.declare().drop("old.csv", area="archive")
    put = command("volume", "put", VOLUME, tmp_path / "local.csv", "--name", "eu/orders.csv")
    assert put.startswith("The file is now incoming/eu/orders.csv. No load takes it. The rule orders starts")
    assert command("volume", "replay", VOLUME, "archive/old.csv").startswith("The file is now replay/old.csv")
    shown = json.loads(command("volume", "show", VOLUME, "--json"))
    assert [(file["path"], file["bytes"]) for file in shown] == [
        ("incoming/eu/orders.csv", 3),
        ("replay/old.csv", 12),
    ]
    assert re.search(rf"{VOLUME} +{landing.folder} +1 +0 +orders", command("volume", "list"))
    landing.look()
    assert re.search(r"quiet +1 +3 +run #1, admitted", command("triggers", "show", "orders"))


@pytest.mark.slow
def test_a_bucket_is_watched_uploaded_to_and_listed(landing, engineer, s3, settings):
    settings.S3 = {**settings.S3, "endpoint_url": s3.endpoint, "access_key_id": "", "session_token": ""}
    declare_volume(landing.shop, "s3://lake/watched")
    assert landing.declare().batches() == []
    assert "The scheduler has no keys for s3://lake/watched" in landing.standing
    settings.S3 |= {"access_key_id": s3.ACCESS_KEY, "secret_access_key": s3.SECRET_KEY}
    assert "is now in incoming" in upload(engineer, "orders 1+ü.csv")
    assert "Nothing was uploaded" in upload(engineer, "orders 1+ü.csv")
    assert landing.batches(10, 10, 10) == [("quiet", "orders 1+ü.csv")]
