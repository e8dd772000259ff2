"""Unlike workers share one Redis and one PostgreSQL."""

import pytest

from tests.projects import asset
from tests.servers import wait_for

pytestmark = pytest.mark.slow


def test_each_attempt_reaches_a_worker_that_can_take_it_or_says_which_it_waits_for(production, folder):
    def workers_by_task():
        done = (
            "SELECT t.name, p.plane_id FROM runs_attempt a JOIN runs_task t ON t.id = a.task_id "
            "JOIN runs_process p ON p.name = a.worker WHERE a.status = 'succeeded'"
        )
        return dict(production.records(done))

    def waits():
        return production.records("SELECT wait ->> 'reason' FROM runs_run WHERE wait ->> 'kind' = 'worker'")

    folder.write("pipelines/mixed/python/heavy.py", "def run(ctx):\n    return [{'n': 1}]\n")
    heavy = {"name": "gold.heavy", "pythonFile": "python/heavy.py", "materialization": "append"}
    folder.pipeline("mixed", heavy | {"code": {"runtime": "pod"}}, asset("gold.after", "FROM gold.heavy"))
    folder.pipeline("old", asset("gold.old"), routing={"format": "iceberg", "train": "2026.10"})
    folder.pipeline("big", asset("gold.big"), routing={"format": "iceberg", "engine": "spark"})
    production.command("project", "add", folder.path)

    pod = production.serve("worker", "--queue", "pod", HEADRACE_PLANE="large")
    old = production.serve("worker", "--queue", "sql", HEADRACE_PLANE="old", HEADRACE_TRAIN="2026.10")
    assert "Train: 2026.10. Engines: duckdb. Queues: sql." in old.output
    assert "headrace[spark]" in production.command("run", "big", "--project", "shop", expect=1).stderr

    # With no scheduler to send a message again, one that the wrong worker ate would stall its run.
    production.start_runs("mixed", "old")
    assert production.wait_until_runs_end() == ["succeeded"] * 2
    assert workers_by_task() == {"gold.heavy": "large", "gold.after": "old", "gold.old": "old"}

    assert pod.stop() == 0
    production.serve("scheduler")
    production.start_runs("mixed", "old")
    ((reason,),) = wait_for(waits)
    assert "`headrace worker --queue pod`" in reason
    wait_for(lambda: len(production.records("SELECT 1 FROM runs_run WHERE status = 'succeeded'")) == 3)
    with production.redis.client() as broker:
        assert broker.llen("headrace:pod") == 1  # neither eaten nor repeated
        broker.delete("headrace:pod")
    production.serve("worker", "--queue", "pod")
    assert (production.wait_until_runs_end(), waits()) == (["succeeded"] * 4, [])
