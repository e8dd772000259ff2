import pytest

from pipelines.spec.cron import parse_cron


def test_lists_ranges_steps_and_names_expand_to_their_values():
    cron = parse_cron("*/20 5-5,10-14/2 1 JAN,jul FRI-SUN")
    assert (cron.minutes, cron.hours, cron.months) == ({0, 20, 40}, {5, 10, 12, 14}, {1, 7})
    assert cron.weekdays == {5, 6, 0}


def test_a_shorthand_is_its_five_fields_and_sunday_is_0_or_7():
    assert parse_cron("@weekly") == parse_cron("0 0 * * 7")


@pytest.mark.parametrize(
    ("text", "either"),
    [("0 12 1 * MON", True), ("0 0 31 2 MON", True), ("0 0 */2 * MON", False), ("0 0 29 2 *", False)],
)
def test_either_day_field_matches_unless_one_starts_with_a_star(text, either):
    assert parse_cron(text).either_day_matches == either


@pytest.mark.parametrize(
    "text",
    [
        *("", "@reboot", "0 0 0 * * *", "0 0 * *"),
        *("0 0 L * *", "0 0 15W * *", "0 0 * * 5#3", "0 0 ? * MON", "R 0 * * *"),
        *(
            "60 0 * * *",
            "0 0 0 * *",
            "0 22-2 * * *",
            "*/0 * * * *",
            "*/90 * * * *",
            "1,,2 * * * *",
            "٣ * * * *",
        ),
        *("0 0 30 2 *", "0 0 31 4,6 *"),
    ],
)
def test_what_is_outside_the_grammar_or_never_fires_is_refused(text):
    with pytest.raises(ValueError, match=r"[Ww]rite|step|never fire"):
        parse_cron(text)
