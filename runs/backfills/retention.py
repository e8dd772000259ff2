from datetime import datetime


def clear_old_backfills(now: datetime) -> None: ...
