from tests.routes import VIEWERS, get

ROUTES = get("/runs/{ended_run}/compare/", VIEWERS)
