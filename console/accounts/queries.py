from django.db.models import QuerySet

from console.accounts.models import Token, User
from console.errors import NotFound
from console.text import checked_text


def get_user(name: str) -> User:
    user = User.objects.filter(username=checked_text("name", name, longest=150)).first()
    if user is None:
        raise NotFound(f"Nobody is named {name!r}. Add them with `headrace user add`.")
    return user


def lasting_tokens() -> QuerySet[Token]:
    """All but the short-lived ones, newest first."""
    tokens = Token.objects.exclude(kind=Token.Kind.EXCHANGED)
    return tokens.select_related("user", "service__project").order_by("-pk")
