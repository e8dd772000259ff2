"""Telling new files from content that was delivered before."""

from collections.abc import Callable, Sequence

from pipelines.plane.loading.areas import printable
from pipelines.plane.loading.ledger import Ledger
from pipelines.plane.loading.recording import Delivery

# These replace what they find, so leaving one file out would delete the rows that it gave before.
TAKEN_WHOLE = ("snapshot", "partition_overwrite", "delete_insert")
_MOST_LOGGED = 50


def new_among(
    deliveries: Sequence[Delivery], ledger: Ledger, materialization: str, log: Callable[[str], None]
) -> list[Delivery]:
    """Those to load."""
    first: dict[str, Delivery] = {}
    for delivery in sorted(deliveries, key=lambda delivery: not delivery.file.is_replay):
        first.setdefault(delivery.sha256, delivery)
    known = ledger.known_contents(first)
    distinct = [delivery for delivery in deliveries if first[delivery.sha256] is delivery]
    new = [delivery for delivery in distinct if delivery.file.is_replay or delivery.sha256 not in known]
    # A snapshot may go back to what it held before.
    is_a_change = materialization == "snapshot" and set(first) != ledger.last_contents()
    if is_a_change or (new and materialization in TAKEN_WHOLE):
        new = distinct
    chosen = set(new)
    for delivery in [delivery for delivery in deliveries if delivery not in chosen][:_MOST_LOGGED]:
        twin = known.get(delivery.sha256) or printable(first[delivery.sha256].file.name)
        log(f"{printable(delivery.file.name)} has the same content as {twin}, so it is not loaded again.")
    return new
