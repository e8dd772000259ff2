from console.celery import app
from runs.dispatch import EXECUTE_TASK
from runs.worker import Worker


@app.task(name=EXECUTE_TASK)
def execute_attempt(attempt_id: int) -> None:
    Worker.current.execute(attempt_id)
