from tests.routes import ENGINEERS, SHOP, VIEWERS, get, post
from tests.runs.arrivals.landing import VOLUME, declare_rule, declare_volume

LANDING = f"{SHOP}/volumes/{VOLUME}"

ROUTES = [
    *get(f"{SHOP}/volumes/", VIEWERS),
    *get(f"{LANDING}/", VIEWERS),
    *get(f"{LANDING}/rules/", VIEWERS),
    *get(f"{LANDING}/loads/", ENGINEERS),
    *post(f"{LANDING}/upload/", ENGINEERS),
    *post(f"{LANDING}/replay/", ENGINEERS, file="archive/orders.csv"),
    *get("/runs/{run}/loads/gold.sales.takings/", ENGINEERS),
]


def add_to(world, shop):
    shop.declare("layers/bronze.yaml", "Layer", "bronze", {})
    declare_rule(declare_volume(shop), pipeline="takings").apply()
