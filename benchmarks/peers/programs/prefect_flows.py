"""One flow, with a deployment for each workload. Its tasks run in Prefect's default pool of threads."""

import prefect
from prefect.futures import PrefectFuture
from tables import replace_table
from workloads import WORKLOADS

replace = prefect.task(replace_table)


@prefect.flow
def build(name: str) -> None:
    (workload,) = (each for each in WORKLOADS if each.name == name)
    submitted: dict[str | None, list[PrefectFuture]] = {None: []}
    for table, parent in workload.parents.items():
        submitted[table] = [replace.submit(name, table, wait_for=submitted[parent])]
    for table in workload.parents:
        submitted[table][0].result()


if __name__ == "__main__":
    prefect.serve(*(build.to_deployment(each.name, parameters={"name": each.name}) for each in WORKLOADS))
