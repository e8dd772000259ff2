from tests.routes import ANYONE, get

# Each caller gets only their own projects' series.
ROUTES = get("/metrics", ANYONE - {"nobody"})
