from console.celery import app
from console.projects.models import Environment
from pipelines.tables import actions


@app.task(name=actions.RECONCILE_TASK)
def reconcile(environment_id: int) -> None:
    actions.reconcile(Environment.objects.get(pk=environment_id), wait=False)
