from datetime import datetime


def forget_old_deliveries(now: datetime) -> None: ...
