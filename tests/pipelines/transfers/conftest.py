import pytest

from tests.pipelines.databases import Source
from tests.pipelines.lakes import Shop


@pytest.fixture
def lake(tmp_path, warm_runner):
    return Shop(tmp_path / "lake", warm_runner)


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def db(request, tmp_path):
    return Source(request.param, request, tmp_path)


@pytest.fixture
def extract(lake, db):
    def attempt(how="snapshot", *, key=(), values=(), asset=(), order=(), **plan):
        plan = {"connection": "db", **({} if "query" in plan else {"table": "t"}), **plan}
        fields = {"surroundings": db.surroundings(), **dict(order)}
        return lake.attempt("", how, key=key, values=values, asset={"extract": plan, **dict(asset)}, **fields)

    return attempt
