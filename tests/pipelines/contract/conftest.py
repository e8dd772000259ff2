"""What every engine must do with every format that it may write."""

import pytest

from pipelines.spec import routing
from tests.pipelines.lakes import Shop

PERMITTED = sorted(
    {(rule.format, engine) for rule in routing.RULES for engine in rule.engines if rule.format != "hudi"}
)


@pytest.fixture(
    params=[
        pytest.param(
            pair, id=" on ".join(pair), marks=[pytest.mark.slow, pytest.mark.spark] * ("spark" in pair)
        )
        for pair in PERMITTED
    ]
)
def shop(request, tmp_path, warm_runner):
    table_format, engine = request.param
    fields = {"format": table_format, "engine_pin": engine}
    if engine == "spark":
        from tests import spark

        fields["compute"] = spark.compute()
    return Shop(tmp_path / "Ann's lake", warm_runner, **fields)
