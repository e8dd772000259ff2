"""What this machine and one environment add to a project's volumes and connections."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from console.projects.models import Environment
from pipelines.folders import Tree
from pipelines.lakes import lake_of
from pipelines.plane.locations import locate_connection, locate_volume
from pipelines.plane.orders import S3Access, Site
from pipelines.spec.addresses import BadAddress, expand, secret_variable
from pipelines.spec.compiler import compile_surroundings_alone
from pipelines.spec.findings import Finding, Place
from pipelines.spec.plans import ConnectionPlan, Surroundings
from pipelines.spec.tree import is_among_declarations


def site_of(environment: Environment) -> Site:
    # The settings have an endpoint only for a lake on S3, and a volume may be there without it.
    keys = {**settings.S3, "endpoint_url": settings.S3["endpoint_url"] or os.getenv("AWS_ENDPOINT_URL", "")}
    lake = settings.LAKE_URL.removeprefix("file://") or str(settings.HOME / "lake")
    return Site(
        environment=environment.name,
        project_folder=environment.source if environment.follows_folder else "",
        reserved={"the lake": lake, "Headrace's home": str(settings.HOME)},
        s3=S3Access(**keys) if keys["access_key_id"] and keys["secret_access_key"] else None,
    )


def secrets_for(connections: Iterable[ConnectionPlan], also: Iterable[str] = ()) -> dict[str, str]:
    """Those that this process was given, by their secretRef."""
    names = [*(connection.secret_ref for connection in connections if connection.secret_ref), *also]
    return {name: value for name in names if (value := os.environ.get(secret_variable(name)))}


def judge_surroundings(tree: Tree, environment: Environment) -> None:
    """Add the findings that the compiler cannot make, as it knows of no environment and no machine."""
    declared, places, is_valid = compile_surroundings_alone(tree.files)
    if environment.follows_folder:
        _leave_out_data(tree, declared, environment)
    if not is_valid:
        return  # the compiler says why
    site, lake = site_of(environment), lake_of(environment)
    for name, place in places.items():
        try:
            if name in declared.volumes:
                locate_volume(name, declared.volumes[name], declared, site, lake)
            else:
                locate_connection(declared.connections[name], declared, site)
        except BadAddress as problem:
            tree.findings.append(_finding(place, problem))


def _finding(place: Place, problem: BadAddress) -> Finding:
    return Finding(place.file, place.line, problem.rule, problem.message, problem.remedy)


def _leave_out_data(tree: Tree, declared: Surroundings, environment: Environment) -> None:
    """A volume among the declarations is refused, but even a refused tree is snapshotted."""
    root, variables = Path(environment.source).resolve(), declared.variables_of(environment.name)
    for volume in declared.volumes.values():
        with suppress(BadAddress, ValueError):
            folder = Path(os.path.realpath(root / expand(volume.path, variables, ""))).relative_to(root)
            if is_among_declarations(folder.as_posix()):
                tree.data |= {path for path in tree.files if Path(path).is_relative_to(folder)}
