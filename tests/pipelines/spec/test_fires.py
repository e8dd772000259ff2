import random
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from pipelines.spec import fires as module
from pipelines.spec.cron import parse_cron
from pipelines.spec.fires import fires_after, last_fires

CHICAGO = "America/Chicago"
# Among them: changes at midnight, of two hours, and for Ramadan, and offsets that are not whole hours.
ZONES = [
    "UTC",
    CHICAGO,
    "Europe/London",
    "America/Havana",
    "America/Santiago",
    "America/Nuuk",
    "Africa/Casablanca",
    "Antarctica/Troll",
    "Australia/Adelaide",
    "Asia/Kathmandu",
]


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def fires(cron, zone, after, count):
    return [f"{fire:%Y-%m-%d %H:%M}" for fire in islice(fires_after(cron, zone, utc(after)), count)]


def test_a_time_that_the_clocks_skip_fires_right_after_the_gap():
    assert fires("30 2 * * *", CHICAGO, "2024-03-10", 2) == ["2024-03-10 08:00", "2024-03-11 07:30"]


def test_several_times_in_one_gap_fire_once():
    assert fires("0,30 2,3 * * *", CHICAGO, "2024-03-10", 2) == ["2024-03-10 08:00", "2024-03-10 08:30"]


def test_a_time_that_the_clocks_repeat_fires_only_the_first_time():
    assert fires("30 1 * * *", CHICAGO, "2024-11-03", 2) == ["2024-11-03 06:30", "2024-11-04 07:30"]
    assert fires("30 1 * * *", CHICAGO, "2024-11-03 07:10", 1) == ["2024-11-04 07:30"]


@pytest.mark.parametrize("cron", ["0 * * * *", "@hourly"])
def test_a_wildcard_hour_follows_real_time(cron):
    expected = ["2024-11-03 06:00", "2024-11-03 07:00", "2024-11-03 08:00"]
    assert fires(cron, CHICAGO, "2024-11-03 05:30", 3) == expected


def test_a_change_of_half_an_hour_follows_the_same_rules():
    zone = "Australia/Lord_Howe"
    assert fires("15 2 * * *", zone, "2024-10-05", 1) == ["2024-10-05 15:30"]
    assert fires("45 * * * *", zone, "2024-04-06 14:00", 2) == ["2024-04-06 14:45", "2024-04-06 15:15"]


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 12 1 * MON", ["2026-06-29", "2026-07-01", "2026-07-06"]),
        ("0 12 */2 * MON", ["2026-06-29", "2026-07-13", "2026-07-27"]),
        ("0 12 1-31 * MON", ["2026-06-25", "2026-06-26", "2026-06-27"]),
        ("0 12 * JUL WED", ["2026-07-01", "2026-07-08", "2026-07-15"]),
        ("0 12 31 2 MON", ["2027-02-01", "2027-02-08", "2027-02-15"]),
        ("0 12 5-5 * *", ["2026-07-05", "2026-08-05", "2026-09-05"]),
        ("0 12 29 2 */7", ["2032-02-29", "2060-02-29", "2088-02-29"]),
    ],
)
def test_either_day_field_matches_unless_one_starts_with_a_star(cron, days):
    assert fires(cron, "UTC", "2026-06-25", 3) == [f"{day} 12:00" for day in days]


def test_a_cron_that_names_only_skipped_times_has_no_fires():
    assert fires("* 2 8-14 3 */7", CHICAGO, "2026-01-01", 1) == []


def test_the_last_fires_of_a_long_period_are_found_without_walking_it():
    module._fires_on.cache_clear()
    found = last_fires("* * * * *", CHICAGO, first=utc("2016-01-01"), until=utc("2026-01-01"), count=2)
    assert found == [utc("2025-12-31 23:59"), utc("2026-01-01")]
    assert module._fires_on.cache_info().misses == 1


def test_the_last_fires_include_both_ends_and_nothing_earlier():
    found = last_fires("@yearly", "UTC", first=utc("2024-01-01"), until=utc("2026-01-01"), count=5)
    assert [fire.year for fire in found] == [2024, 2025, 2026]


def random_field(chance, lowest, highest, stars):
    if chance.random() < stars:
        return chance.choice(["*", "*", f"*/{chance.randint(2, min(highest, 20))}"])
    first, last = sorted(chance.sample(range(lowest, highest + 1), 2))
    return chance.choice([f"{first}", f"{first},{last}", f"{first}-{last}", f"{first}-{last}/2"])


def random_cron(chance):
    hour = chance.choice([random_field(chance, 0, 23, 0.5), random_field(chance, 0, 3, 0), "23"])
    days, months, weekdays = (random_field(chance, *bounds, 0.8) for bounds in [(1, 28), (1, 12), (0, 7)])
    return f"{random_field(chance, 0, 59, 0.3)} {hour} {days} {months} {weekdays}"


def clock_changes(zone):
    hours = (utc("2024-01-01") + timedelta(hours=6 * step) for step in range(4 * 730))
    local = [moment.astimezone(ZoneInfo(zone)) for moment in hours]
    return [
        after.astimezone(UTC) for before, after in pairwise(local) if before.utcoffset() != after.utcoffset()
    ]


def cronsims_fires(cron, zone, after):
    hours, follows_real_time = parse_cron(cron).hours, "*" in (field[0] for field in cron.split()[:2])
    for fire in CronSim(cron, after.astimezone(zone)):
        instant = fire.astimezone(UTC)
        # Where a day has no midnight, cronsim steps onto it, and names an hour that was not asked for.
        if not follows_real_time or instant.astimezone(zone).hour in hours:
            yield instant


@pytest.mark.parametrize("zone", ZONES)
def test_fires_agree_with_cronsim_across_clock_changes(zone):
    chance, changes = random.Random(zone), clock_changes(zone) or [utc("2024-02-28")]
    for _ in range(120):
        cron = random_cron(chance)
        parse_cron(cron)
        after = chance.choice(changes) - timedelta(seconds=chance.randrange(12 * 3600))
        # Begun inside a repeated hour, cronsim may first answer with that hour's earlier copy.
        theirs = cronsims_fires(cron, ZoneInfo(zone), after)
        expected = list(islice((fire for fire in theirs if fire > after), 20))
        assert list(islice(fires_after(cron, zone, after), 20)) == expected, (cron, after)
