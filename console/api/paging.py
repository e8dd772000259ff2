"""Page tokens: a position in a list, signed together with the request that it continues."""

import json
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from django.core import signing
from django.db.models import QuerySet

from console.errors import InvalidArgument

Item = TypeVar("Item")


class PagedRequest(Protocol):
    page_size: int
    page_token: str

    def to_json(self) -> str: ...


class Pager:
    """`after` is the position of the previous page's last item, or None on the first page."""

    def __init__(self, request: PagedRequest, *, usual_size: int = 50, largest_size: int = 200) -> None:
        if request.page_size < 0:
            raise InvalidArgument.of("pageSize", "The page size cannot be negative.")
        self.size = min(request.page_size or usual_size, largest_size)
        # The size is left out, so that it may change from page to page.
        asked = json.loads(request.to_json()) | {"pageSize": None, "pageToken": None}
        self._signer = signing.Signer(salt=f"{type(request).__name__} {json.dumps(asked, sort_keys=True)}")
        self.after = self._read(request.page_token) if request.page_token else None

    def token(self, position: object) -> str:
        return self._signer.sign_object(position)

    def page(
        self, items: "Sequence[Item] | QuerySet[Any, Item]", position_of: Callable[[Item], object]
    ) -> tuple[list[Item], str]:
        """The start of `items`, a list or a queryset, and the token for the rest if there is any."""
        found = list(items[: self.size + 1])
        page = found[: self.size]
        return page, self.token(position_of(page[-1])) if len(found) > self.size else ""

    def _read(self, token: str) -> Any:
        try:
            return self._signer.unsign_object(token)
        except signing.BadSignature:
            message = "This page token does not belong to this request. Keep the filters, or start again."
            raise InvalidArgument(message, reason="page_token", fields={"pageToken": message}) from None
