import re
from uuid import uuid4

from django.utils import timezone

from console.accounts.actors import CLI
from runs.models import Run
from runs.repairs import repair_run
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import FAILING_SQL, asset

REPAIR = f"{SHOP}/runs/repair/"


def test_one_preview_tells_each_warning_and_refusal_and_a_double_click_repairs_each_once(shop, engineer):
    def declare(sql):
        shop.pipeline("a", asset("gold.a", sql)).pipeline("b", asset("gold.b", sql))
        shop.pipeline("fine", asset("gold.fine")).apply()

    declare(FAILING_SQL)
    first, second, fine = shop.run("a"), shop.run("b"), shop.run("fine")
    again = repair_run(first, actor=CLI, now=timezone.now())[0]
    declare("SELECT 1 AS n")
    shop.run("b")
    client = client_of(engineer)
    assert client.get(f"{SHOP}/runs/").content.count(b'class="to-repair"') == 3

    address = client.post(REPAIR, {"run": [run.pk for run in (again, fine, second, first)]}).url
    preview = client.get(f"{address}&version=current")
    for expected in (
        "2 of 4 can be repaired",
        "a #1 Left out. a #2 is a repair of the same run",
        "b #1 Runs gold.b again. Run #2 writes gold.b too, and is newer",
        "fine #1 Left out. All of its tasks have succeeded.",
    ):
        assert expected in text_of(preview)
    assert Run.objects.count() == 5

    fields = re.findall(r'name="(run|key|version)" value="([^"]+)"', preview.content.decode())
    form = {name: [value for each, value in fields if each == name] for name, _ in fields}
    for _ in range(2):
        assert "Started 2 repairs" in text_of(client.post(REPAIR, form, follow=True))
        shop.work()
    repairs = Run.objects.filter(parent__in=[second, again]).order_by("pipeline__name")
    assert [(str(run), run.status) for run in repairs] == [("a #3", "succeeded"), ("b #3", "succeeded")]

    late = text_of(client.post(REPAIR, form | {"key": "another"}, follow=True))
    assert "b #1 was not repaired. All of its tasks have succeeded, counting its repairs" in late
    assert "Started" not in late.replace("Started by", "")


def test_a_choice_that_names_no_run_of_this_environment_is_refused(shop, engineer):
    assert "Tick the runs to repair first" in read(engineer, REPAIR, follow=True)
    for run_id in ("odd", uuid4()):
        assert "is not in shop/dev" in read(engineer, f"{REPAIR}?run={run_id}", 404)
    assert "at most 50" in read(engineer, REPAIR, 400, data={"run": [uuid4() for _ in range(51)]})
