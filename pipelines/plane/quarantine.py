from typing import Any


def publish(catalog: Any, table_name: str, task_id: str, receipt: Any) -> None:
    return
