from tests.routes import ENGINEERS, SHOP, SIGNED_IN, VIEWERS, get, post

ROUTES = [
    *get(f"{SHOP}/overview/", VIEWERS),
    *get(f"{SHOP}/logs/", VIEWERS),
    *get("/search/", SIGNED_IN),
    *get(f"{SHOP}/runs/repair/", ENGINEERS),
    *post(f"{SHOP}/runs/repair/", ENGINEERS, run="{ended_run}", key="k"),
]
