from tests.routes import ENGINEERS, SHOP, VIEWERS, get, get_and_post

_TABS = ("rows", "profile", "commits", "checks", "quarantine")

ROUTES = [
    *get_and_post(f"{SHOP}/query/", ENGINEERS, sql="SELECT 1"),
    *(row for tab in _TABS for row in get(f"{SHOP}/tables/gold.sales.takings/{tab}/", VIEWERS)),
]
