import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.accounts.actors import CLI
from runs.actions import cancel_run, clear_parameter_values
from runs.history.comparisons import last_good_run
from runs.models import Run, Task
from runs.repairs import repair_run
from tests.pages import SHOP, client_of, read
from tests.projects import FAILING_SQL, asset
from tests.runs.backfills.daily import declare_daily
from tests.runs.test_run_pages import add_runs

PAGE = f"{SHOP}/pipelines/p/"
MARKUP = "<img src=x>"


def markup_of(actor, address):
    return client_of(actor).get(address).content.decode()


def compare(run):
    return f"{run.get_absolute_url()}compare/"


def test_the_grid_names_each_task_of_each_run_and_the_charts_give_its_figures(shop, viewer):
    first = shop.pipeline("p", asset("gold.a", "FROM range(1200)"), asset("gold.gone")).apply().run("p")
    second = (
        shop.pipeline("p", asset("gold.a", "FROM range(0)"), asset("gold.b", FAILING_SQL)).apply().run("p")
    )
    page = markup_of(viewer, PAGE)
    assert re.findall(r'<td><a class="(\w+)" href="([^"]+)"[^>]* title="([^"]+)"', page) == [
        ("good", f"/runs/{first.pk}/?task=gold.a", "gold.a in #1: Succeeded"),
        ("good", f"/runs/{second.pk}/?task=gold.a", "gold.a in #2: Succeeded"),
        ("bad", f"/runs/{second.pk}/?task=gold.b", "gold.b in #2: Failed"),
        ("good", f"/runs/{first.pk}/?task=gold.gone", "gold.gone in #1: Succeeded"),
    ]
    assert re.findall(r"<title>([^<]* rows?)<", page) == ["#1 Succeeded: 1,201 rows", "#2 Failed: 0 rows"]
    one_task = markup_of(viewer, f"{PAGE}?task=gold.a")
    assert re.search(r'1,200 rows</title><rect [^>]*height="80.0%"', one_task)
    assert ">1.5 k<" in one_task
    assert "median 1,201 rows" in read(viewer, f"{PAGE}?task=odd")
    assert "damaged" in read(viewer, f"{PAGE}?before=odd", status=400)


def test_the_grid_pages_through_runs_and_tasks_with_failures_first_at_a_flat_cost(shop, viewer):
    names = [f"gold.t{count:02}" for count in range(60)]
    pipeline = shop.pipeline("p", *map(asset, names)).apply().get("p")
    client, costs = client_of(viewer), []
    for more in (1, 24):
        add_runs(pipeline, ["failed"] * more)
        Task.objects.bulk_create(
            Task(run=run, name=name, position=0, unmet_dependencies=0, status="succeeded")
            for run in Run.objects.filter(tasks=None)
            for name in names
        )
        Task.objects.filter(name="gold.t59").update(status="failed")
        client.get(PAGE)
        with CaptureQueriesContext(connection) as queries:
            page = client.get(PAGE).content.decode()
        costs.append(len(queries))
    assert costs[1] <= costs[0] <= 19
    assert re.search(r'title="Chart ([^"]+)"', page)[1] == "gold.t59"
    older = html.unescape(re.search(r'rel="next" href="([^"#]+)', page)[1])
    pages = [page, *(markup_of(viewer, PAGE + query) for query in ("?page=2", older, f"{older}&page=2"))]
    cells = [cell for each in pages for cell in re.findall(r'title="(\S+) in #(\d+)', each)]
    assert sorted(cells) == sorted((name, str(number)) for name in names for number in range(1, 26))


def test_a_failed_run_is_compared_with_the_last_good_one(shop, engineer, viewer):
    def run_with(sql, rows, who, **spec):
        checks = [{"type": "range", "column": "n", "max": 2, "severity": "warn", "name": "small"}]
        source = asset("silver.a", f"SELECT range AS n FROM range({rows})", checks=checks)
        assets = [asset("gold.same"), source, asset("gold.b", f"SELECT\n  {sql} AS n\nFROM silver.a")]
        shop.write("pipelines/p/files/rates.csv", f"n\n{rows}\n")
        shop.pipeline("p", *assets, parameters=[{"name": "who", "type": "string"}], **spec)
        return shop.apply().run("p", parameters={"who": who})

    good = run_with("n", 2, "ada")
    failed = run_with(f"error('{MARKUP}')", 5, MARKUP, runTimeout="2h")
    assert compare(failed) in markup_of(viewer, failed.get_absolute_url())
    page, markup = read(engineer, compare(failed)), markup_of(engineer, compare(failed))
    assert MARKUP not in markup
    changed = [
        (tag, html.unescape(re.sub("<[^>]*>", "", line)))
        for tag, line in re.findall(r"<(ins|del)>(.*)</\1>", markup)
    ]
    assert changed[:2] == [("del", "  n AS n"), ("ins", f"  error('{MARKUP}') AS n")]
    for words in (
        "runTimeout not set 2h",
        "files/rates.csv changed",
        f"who differs ada given {MARKUP} given",
        "gold.b Failed 2 → \N{EN DASH}",
        "silver.a Succeeded 2 → 5 +3",
        "small Warned 0 → 2",
    ):
        assert words in page
    assert page.index("gold.b Failed") < page.index("silver.a Succeeded") < page.index("gold.same")

    for_a_viewer = read(viewer, compare(failed))
    assert "Reading SQL needs pipeline.file.read" in for_a_viewer
    assert "FROM" not in for_a_viewer

    clear_parameter_values(good, actor=CLI, now=timezone.now())
    page = read(engineer, compare(failed))
    assert "who unknown cleared" in page
    assert "cannot be told" in page

    # What the repair skipped is compared by the figures of the run that did it.
    repair = repair_run(failed, actor=CLI, now=timezone.now())[0]
    shop.work(repair)
    assert "silver.a Skipped 2 → 5 +3" in read(engineer, compare(repair))
    assert "No good run to compare with" in read(engineer, compare(good))


def test_a_credential_on_either_side_withholds_the_diff(shop, engineer):
    shop.pipeline("p", asset("gold.a", "SELECT 1 AS n -- password = 'hunter22'")).apply().run("p")
    page = read(engineer, compare(shop.pipeline("p", asset("gold.a", FAILING_SQL)).apply().run("p")))
    assert "may hold a password" in page
    assert "hunter22" not in page


def test_the_same_partition_is_preferred_and_no_change_is_said_plainly(shop, viewer):
    declare_daily(shop, fails_on="2024-01-03").apply()
    own, other, failed = (shop.run("daily", partition_key=f"2024-01-0{day}") for day in (1, 2, 3))
    again = cancel_run(shop.start("daily", partition_key="2024-01-01"), actor=CLI, now=timezone.now())[0]
    shop.run("daily", partition_key="2024-01-01")
    assert (last_good_run(again), last_good_run(failed)) == (own, other)
    page = read(viewer, compare(failed))
    assert "Nothing changed in the code, the declaration, the files or the parameters." in page
    assert "of another partition" in page


@pytest.mark.parametrize("size", [1, 30])
def test_a_comparison_costs_the_same_at_any_size(shop, viewer, size, django_assert_num_queries):
    pipeline = shop.pipeline("p", *(asset(f"gold.t{count}") for count in range(size))).apply().get("p")
    add_runs(pipeline, ["succeeded"] * size)
    address, client = compare(shop.start("p")), client_of(viewer)
    with django_assert_num_queries(13):
        assert client.get(address).status_code == 200
