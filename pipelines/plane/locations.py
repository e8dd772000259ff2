"""Where a declared volume or connection leads in one environment, and whether it may."""

import os
from pathlib import Path, PurePosixPath

from pipelines.plane.connections import Connection
from pipelines.plane.failures import TaskFailed
from pipelines.plane.orders import Lake, Site, TaskOrder
from pipelines.spec import addresses
from pipelines.spec.addresses import S3, BadAddress
from pipelines.spec.plans import ConnectionPlan, Surroundings, VolumePlan
from pipelines.spec.rules.surroundings import refuse_among_declarations


def locate_volume(name: str, plan: VolumePlan, declared: Surroundings, site: Site, lake: Lake) -> str:
    """An s3:// URL, or a folder's real path. Raises BadAddress."""
    if not plan.path:
        root = lake.storage_url.removeprefix("file://")
        own = "/".join((root if root.startswith(S3) else os.path.realpath(root), "volumes", *name.split(".")))
        if own.startswith(S3) or os.path.realpath(own) == own:
            return own
        return _checked(own, site, "volume-path")  # someone has made it a link
    path = addresses.expand(plan.path, declared.variables_of(site.environment), site.environment)
    location = _checked(addresses.volume_location(path), site, "volume-path")
    if site.project_folder and not location.startswith(S3):
        refuse_among_declarations(os.path.relpath(location, os.path.realpath(site.project_folder)))
    return location


def locate_connection(plan: ConnectionPlan, declared: Surroundings, site: Site) -> str:
    """Its url, in which a SQLite file has its real path. Raises BadAddress."""
    url = addresses.expand(plan.url, declared.variables_of(site.environment), site.environment)
    addresses.check_url(plan.type, url)
    if plan.type != "sqlite":
        return url
    return f"sqlite:///{_checked(addresses.sqlite_file(url), site, 'connection-url')}"


def open_connection(order: TaskOrder, name: str) -> Connection:
    plan = order.surroundings.connections[name]
    try:
        url = locate_connection(plan, order.surroundings, order.site)
    except BadAddress as problem:
        raise TaskFailed("bad_connection", f"The connection {name} cannot be used. {problem}") from None
    if plan.secret_ref and plan.secret_ref not in order.secrets:
        raise TaskFailed(
            "secret_missing",
            f"The connection {name} needs the secret {plan.secret_ref}. "
            f"Set {addresses.secret_variable(plan.secret_ref)} where the worker starts, and start it again.",
        )
    return Connection(name, plan.type, url, order.secrets.get(plan.secret_ref))


def _checked(path: str, site: Site, rule: str) -> str:
    if not path.startswith(S3):
        written = Path(path).expanduser() if path.startswith("~/") else Path(path)
        if not written.is_absolute() and not site.project_folder:
            message = "The path is relative, and a project that follows git has no folder to start it from."
            raise BadAddress(rule, message, "Write an absolute one, or take it from a ${VARIABLE}.")
        path = str(site.project_folder / written)
    location = _real(path)
    project = _real(site.project_folder) if site.project_folder else None
    for what, kept in site.reserved.items():
        reserved = _real(kept)
        # The sample project is kept in the home.
        if project and reserved in project.parents and location.is_relative_to(project):
            continue
        if location.is_relative_to(reserved) or reserved.is_relative_to(location):
            remedy = "Choose a place that neither holds it nor lies inside it."
            raise BadAddress(rule, f"The path would expose {what}.", remedy)
    return path if path.startswith(S3) else str(location)


def _real(location: str) -> PurePosixPath:
    return PurePosixPath(location if location.startswith(S3) else os.path.realpath(location))
