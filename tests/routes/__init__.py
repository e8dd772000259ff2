"""Rows for the access test. Each module here has ROUTES, and may have `add_to(world, shop)`."""

from dataclasses import dataclass, field

# Each holds the role of its name in the project shop. The last two hold theirs in the whole organisation.
RANKS = ("viewer", "engineer", "project-admin", "project-owner", "admin", "owner")
# The outsider is an admin of another project. No bearer opens a page, not even the owner's.
NOT_SIGNED_IN = ("nobody", "service-bearer", "owners-bearer")
CALLERS = (*NOT_SIGNED_IN, "outsider", *RANKS)


def at_least(rank):
    return frozenset(RANKS[RANKS.index(rank) :])


ANYONE = frozenset(CALLERS)
SIGNED_IN = at_least("viewer") | {"outsider"}
VIEWERS = at_least("viewer")
ENGINEERS = at_least("engineer")
SHOP_ADMINS = at_least("project-admin")
ANY_ADMIN = SHOP_ADMINS | {"outsider"}
ADMINS = at_least("admin")
OWNERS = at_least("owner")


@dataclass(frozen=True)
class Row:
    method: str
    path: str
    allowed: frozenset
    form: dict = field(default_factory=dict)
    # A form that names what the caller may not choose comes back with an error, and not as a 403.
    refused_by_form: bool = False


def get(path, allowed):
    return [Row("GET", path, allowed)]


def post(path, allowed, *, refused_by_form=False, **form):
    return [Row("POST", path, allowed, form, refused_by_form)]


def get_and_post(path, allowed, **form):
    return get(path, allowed) + post(path, allowed, **form)


SHOP = "/projects/shop/dev"
