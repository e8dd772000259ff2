from tests.routes import SHOP, VIEWERS, get

ROUTES = [
    *get(f"{SHOP}/lineage/", VIEWERS),
]
