import json

import pytest
from django.core.management import call_command

from pipelines.plane import profiling
from tests.pages import SHOP, client_of, text_of
from tests.projects import asset

ODD = """SELECT n, x::DOUBLE AS x, d::DATE AS d, s, b::BLOB AS b, [n % 2] AS l, NULL::INT AS nothing,
  1.50::DECIMAL(4, 2) AS same, n = 1 AS flag,
  TIMESTAMPTZ '2026-01-01 00:00:00+00' + to_hours(n % 10) AS moment
FROM (VALUES
  (-9223372036854775807, '1.7e308', 'infinity', '<i>', '\\xFF'),
  (1, '1.7e308', '2026-01-01', '<i>', '\\xFF'),
  (2, '-1.7e308', '2026-01-03', '', NULL),
  (3, 'nan', NULL, 'z', NULL),
  (9223372036854775807, '-inf', NULL, NULL, NULL)
) AS odd(n, x, d, s, b)"""


def metrics(capsys, *arguments):
    capsys.readouterr()
    call_command("metrics", *arguments, "--project", "shop")
    printed = capsys.readouterr().out
    return (
        {each["name"]: each for each in json.loads(printed)["columns"]} if "--json" in arguments else printed
    )


def test_a_profile_is_right_for_odd_values_and_for_no_rows(shop, engineer, capsys):
    shop.pipeline("p", asset("gold.odd", ODD), asset("gold.none", "FROM gold.odd LIMIT 0")).apply().run("p")

    found = metrics(capsys, "gold.odd", "--json")

    expected = {
        "n": {"min": 1 - 2**63, "max": 2**63 - 1, "mean": 1.2, "quartiles": [1, 2, 3], "distinct": 5},
        "x": {"nans": 1, "infinities": 1, "min": -1.7e308, "mean": pytest.approx(1.7e308 / 3), "distinct": 4},
        "d": {"nulls": 2, "infinities": 1, "min": "2026-01-01", "max": "2026-01-03", "mean": None},
        "s": {"nulls": 1, "min": "", "max": "z", "histogram": []},
        "b": {"nulls": 3, "min": None, "top_values": [{"value": "0xff", "rows": 2}]},
        "l": {"distinct": 3, "quartiles": []},
        "nothing": {"nulls": 5, "distinct": 0, "min": None, "top_values": []},
        "same": {"mean": 1.5, "histogram": [{"rows": 5, "lowest": "1.50", "highest": "1.50"}]},
        "flag": {"top_values": [{"value": False, "rows": 4}, {"value": True, "rows": 1}]},
        "moment": {"max": "2026-01-01T07:00:00+00:00", "approximate": []},
    }
    assert {name: {key: found[name][key] for key in expected[name]} for name in found} == expected
    heights = {name: [each["rows"] for each in found[name]["histogram"]] for name in "nxd"}
    assert heights == {"n": [1, *[0] * 8, 2, 1, *[0] * 8, 1], "x": [1, *[0] * 18, 2], "d": [1, 0, 1]}
    assert "gold.none: 0 rows" in metrics(capsys, "gold.none")
    page = client_of(engineer).get(f"{SHOP}/tables/gold.odd/profile/")
    assert "NaN1 Infinite1" in text_of(page)
    assert "<i>2" in text_of(page)
    assert "<title>1 to 2: 2</title>" in page.content.decode()


def test_past_a_size_some_figures_are_estimated_and_say_so(shop, capsys, monkeypatch):
    sql = "SELECT CASE WHEN range % 10 = 0 THEN -1 ELSE range END AS n, range % 3 AS few FROM range(100000)"
    shop.pipeline("p", asset("gold.big", sql)).apply().run("p")
    monkeypatch.setattr(profiling, "EXACT_UP_TO", 20_000)

    many, few = metrics(capsys, "gold.big", "--json").values()

    assert many["approximate"] == ["distinct", "top_values", "quartiles"]
    assert many["distinct"] == pytest.approx(90_001, rel=0.1)
    assert many["quartiles"] == pytest.approx([16_667, 44_444, 72_222], rel=0.1)
    assert many["top_values"] == [{"value": -1, "rows": 10_000}]
    assert (few["approximate"], few["distinct"]) == (["quartiles"], 3)
    assert "  median     ≈ 1\n" in metrics(capsys, "gold.big")
