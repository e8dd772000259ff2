from datetime import datetime


def feed_backfills(now: datetime) -> None: ...
