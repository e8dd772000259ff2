import random
from datetime import UTC, date, datetime, timedelta

import pytest

from pipelines.spec.partitions import BadKey, partitions_of
from pipelines.spec.plans import PartitionsPlan

NOW = datetime(2026, 3, 25, 5, 30, tzinfo=UTC)


def partitions(granularity, timezone="UTC", start=date(2026, 1, 1)):
    return partitions_of(PartitionsPlan(kind="time", granularity=granularity, start=start, timezone=timezone))


@pytest.mark.parametrize(
    ("granularity", "first", "last_complete"),
    [
        ("hourly", "2026-01-01T00", "2026-03-25T04"),
        ("daily", "2026-01-01", "2026-03-24"),
        ("weekly", "2025-12-29", "2026-03-16"),
        ("monthly", "2026-01", "2026-02"),
    ],
)
def test_keys_run_from_the_one_that_holds_the_start_to_the_last_that_is_complete(
    granularity, first, last_complete
):
    assert (partitions(granularity).key(0), partitions(granularity).default_key(NOW)) == (
        first,
        last_complete,
    )


def test_a_day_ends_at_its_own_zones_midnight_and_may_last_23_hours():
    chicago = partitions("daily", "America/Chicago")
    bounds = chicago.bounds("2026-03-08")
    assert bounds.end.astimezone(UTC) - bounds.start.astimezone(UTC) == timedelta(hours=23)
    assert chicago.default_key(datetime(2026, 3, 9, 4, 59, tzinfo=UTC)) == "2026-03-07"
    assert chicago.default_key(datetime(2026, 3, 9, 5, tzinfo=UTC)) == "2026-03-08"


@pytest.mark.parametrize(
    ("granularity", "key", "says"),
    [
        *[
            ("daily", key, "such as 2026-03-08")
            for key in ("20260308", "2026-3-8", "2026-02-30", "2026-03-08T00", "\0")
        ],
        ("daily", "9999-12-31", "such as"),
        ("weekly", "2026-03-10", "Monday"),
        ("monthly", "2026-03-01", "a month"),
        ("hourly", "2026-03-08T05+01:00", "an hour"),
        ("daily", "2025-12-31", "first partition is 2026-01-01"),
        ("daily", "2026-03-25", "last complete one is 2026-03-24"),
    ],
)
def test_a_key_that_cannot_be_run_says_why(granularity, key, says):
    with pytest.raises(BadKey, match=says):
        partitions(granularity).runnable_index(key, NOW)


def test_the_last_complete_partition_has_ended_and_the_next_has_not():
    seeded = random.Random(4)
    # These have changed their clocks at midnight, by half an hour, or by a whole day.
    zones = ["America/Sao_Paulo", "America/St_Johns", "America/Havana", "Australia/Lord_Howe", "Pacific/Apia"]
    for _ in range(3000):
        each = partitions(
            seeded.choice(["daily", "weekly", "monthly"]), seeded.choice(zones), date(2004, 1, 1)
        )
        index = seeded.randrange(1, each.count(NOW))
        moment = each.bounds(each.key(index)).end.astimezone(UTC) + timedelta(minutes=seeded.randint(-90, 90))
        last = each.index(each.default_key(moment))
        ends = [each.bounds(each.key(number)).end.astimezone(UTC) for number in (last, last + 1)]
        assert ends[0] <= moment < ends[1]
