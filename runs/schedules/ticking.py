from datetime import datetime


def fire_due_ticks(now: datetime) -> None: ...
