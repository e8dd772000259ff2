import pytest

from holds.models import Hold
from tests.pages import SHOP, client_of, read, text_of
from tests.projects import asset
from tests.servers import PASSWORD


@pytest.fixture
def place(shop):
    shop.pipeline("daily", asset("gold.n"), queueTimeout="2h").pipeline("other", asset("gold.other")).apply()

    def place(actor, **fields):
        usual = {"scope": "environment", "pipeline": "daily", "reason": "Bad feed", "duration": "1h"}
        return client_of(actor).post(f"{SHOP}/hold/", usual | fields, follow=True)

    return place


@pytest.mark.parametrize(
    ("scope", "named"),
    [
        ("pipeline", "shop/dev/daily"),
        ("environment", "shop/dev"),
        ("project", "shop"),
        ("organisation", "the whole organisation"),
    ],
)
def test_a_hold_at_each_scope_gets_a_banner_with_who_why_and_runs_held(
    shop, place, admin, viewer, scope, named
):
    place(admin, scope=scope)
    shop.start("daily")
    page = read(viewer, f"{SHOP}/tables/")
    assert f"Hold on {named}: Bad feed an-admin · until" in page
    assert "1 run held" in page


def test_only_an_engineer_places_a_hold_and_only_an_admin_on_the_organisation(
    place, engineer, viewer, outsider
):
    assert [place(actor).status_code for actor in (viewer, outsider)] == [403, 404]
    assert "Your role cannot hold that" in text_of(place(engineer, scope="organisation"))
    assert "Organisation" not in read(engineer, f"{SHOP}/hold/")
    assert not Hold.objects.exists()


def test_an_outsider_sees_an_organisation_hold_but_not_the_runs_it_holds(shop, place, admin, outsider):
    place(admin, scope="organisation")
    shop.start("daily")
    page = read(outsider, Hold.objects.get().get_absolute_url())
    assert "0 runs held" in page
    assert "daily" not in page


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"reason": " "}, "Say why"),
        ({"duration": "other", "other_duration": "73h"}, "1 second to 72 hours"),
        ({"duration": "other", "other_duration": "a while"}, "Write hours, minutes or seconds"),
        ({"scope": "pipeline", "pipeline": ""}, "Choose the pipeline"),
        ({"scope": "pipeline", "pipeline": "gone"}, "not one of the available choices"),
    ],
)
def test_a_bad_hold_is_explained_and_not_placed(place, engineer, fields, says):
    assert says in text_of(place(engineer, **fields))
    assert not Hold.objects.exists()


def test_a_double_click_places_one_hold_for_the_duration_typed(place, engineer):
    for _ in range(2):
        place(engineer, key="k", duration="other", other_duration="1h 30min")
    hold = Hold.objects.get()
    assert (hold.expires_at - hold.placed_at).total_seconds() == 5400


def test_the_forecast_counts_what_a_hold_would_affect_and_places_nothing(shop, place, engineer):
    shop.start("daily"), shop.start("daily")
    short = text_of(place(engineer, forecast="1", scope="pipeline"))
    assert "Holds 1 pipeline and 1 waiting run" in short
    assert "Lets 1 active run finish" in short
    assert "outlasts" not in short
    long = text_of(place(engineer, forecast="1", duration="4h", cancel_active="on"))
    assert "Holds 2 pipelines" in long
    assert "Cancels 1 active run" in long
    assert "outlasts the queueTimeout of 1 waiting run" in long
    assert not Hold.objects.exists()


def test_a_hold_can_cancel_the_active_runs(shop, place, engineer):
    shop.start("daily")
    assert "Hold placed. Cancelled 1 run." in text_of(place(engineer, cancel_active="on"))


def test_releasing_takes_the_password_and_lets_the_held_run_go(shop, place, engineer):
    place(engineer)
    run, client, address = shop.start("daily"), client_of(engineer), Hold.objects.get().get_absolute_url()
    assert "Enter your password" in text_of(client.post(address))
    assert "not your password" in text_of(client.post(address, {"password": "a guess"}))
    assert Hold.objects.get().released_at is None
    assert "Hold released" in text_of(client.post(address, {"password": PASSWORD}, follow=True))
    shop.work(run)
    assert run.status == "succeeded"
    assert "Nothing is on hold" in read(engineer, "/holds/")
    assert "Released" in read(engineer, "/holds/")


def test_only_its_placer_or_an_admin_releases_a_hold(place, admin, engineer, viewer, outsider):
    place(admin)
    address = Hold.objects.get().get_absolute_url()
    assert "Release hold" not in read(engineer, address)
    answers = [
        client_of(actor).post(address, {"password": PASSWORD}) for actor in (engineer, viewer, outsider)
    ]
    assert [answer.status_code for answer in answers] == [403, 403, 404]
    assert Hold.objects.get().released_at is None
