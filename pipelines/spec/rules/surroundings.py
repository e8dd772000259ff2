"""Volumes, connections and the variables that they read.

A project is compiled once for all environments. What only one environment can tell is judged when it syncs.
"""

import posixpath
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from pipelines.spec import addresses
from pipelines.spec.addresses import BadAddress
from pipelines.spec.findings import Place, Report
from pipelines.spec.layout import Declaration
from pipelines.spec.plans import AssetPlan, ConnectionPlan, EnvironmentPlan, Surroundings, VolumePlan
from pipelines.spec.schema.common import Resource
from pipelines.spec.schema.load import LoadColumn
from pipelines.spec.schema.surroundings import Connection, ConnectionSpec, Environment, Volume
from pipelines.spec.tree import is_among_declarations


def compile_surroundings(
    resources: Sequence[tuple[Declaration, Resource | None]], report: Report
) -> Surroundings:
    environments = {
        declaration.name: _compile_environment(resource, report)
        for declaration, resource in resources
        if isinstance(resource, Environment)
    }
    # A broken file may be the one that defines a variable.
    knows_all = len(environments) == sum(declaration.kind == "Environment" for declaration, _ in resources)
    check = partial(_check_address, environments=environments, knows_all=knows_all, report=report)
    volumes, connections = {}, {}
    for declaration, resource in resources:
        if isinstance(resource, Volume):
            path = resource.spec.path if resource.spec else ""
            if resource.spec and path:
                check(path, resource.spec.at("path"), _check_volume_path)
            volumes[declaration.name] = VolumePlan(path=path, labels=resource.labels)
        elif isinstance(resource, Connection) and (spec := resource.spec) and spec.type and spec.url:
            check(spec.url, spec.at("url"), partial(addresses.check_url, spec.type))
            check_secret_ref(spec, report)
            connections[declaration.name] = ConnectionPlan(
                type=spec.type, url=spec.url, secret_ref=spec.secret_ref, labels=resource.labels
            )
    return Surroundings(volumes=volumes, connections=connections, environments=environments)


def needed_by(assets: Iterable[AssetPlan], surroundings: Surroundings) -> Surroundings:
    """Only these, so that a pipeline gets no new version when something that it does not use changes."""
    volumes: dict[str, VolumePlan] = {}
    connections: dict[str, ConnectionPlan] = {}
    for asset in assets:
        used, called = (*asset.volumes, asset.export.volume if asset.export else ""), asset.connections
        volumes |= {name: plan for name, plan in surroundings.volumes.items() if name in used}
        connections |= {name: plan for name, plan in surroundings.connections.items() if name in called}
    written = [*(plan.path for plan in volumes.values()), *(plan.url for plan in connections.values())]
    environments = {
        name: EnvironmentPlan(variables=variables)
        for name, plan in surroundings.environments.items()
        if (variables := {key: value for key, value in plan.variables.items() if _is_read(key, written)})
    }
    return Surroundings(volumes=volumes, connections=connections, environments=environments)


def refuse_among_declarations(folder: str) -> None:
    """`folder` is relative to the project's root."""
    if is_among_declarations(posixpath.normpath(folder)):
        message = "The volume is among the project's declarations, so its data would be read as part of them."
        raise BadAddress("volume-path", message, "Choose a folder such as data/landing.")


def _is_read(variable: str, written: Collection[str]) -> bool:
    return any(f"${{{variable}}}" in text for text in written)


def _compile_environment(resource: Environment, report: Report) -> EnvironmentPlan:
    variables = resource.spec.variables if resource.spec else {}
    for name in variables:
        if resource.spec and not addresses.VARIABLE_NAME.fullmatch(name):
            place = getattr(resource.spec.block["variables"], "places", {})[name]
            remedy = "Use letters, digits and _, and start with a letter."
            report.error(place, "name-invalid", f"'{name}' is not a valid name for a variable.", remedy)
    return EnvironmentPlan(variables=variables, labels=resource.labels)


def _check_address(
    written: str,
    place: Place,
    check_form: Callable[[str], None],
    *,
    environments: dict[str, EnvironmentPlan],
    knows_all: bool,
    report: Report,
) -> None:
    where = ""
    try:
        names = addresses.variables_in(written)
        if not names:
            check_form(written)
            return
        defined = {name for plan in environments.values() for name in plan.variables}
        for name in names:
            if knows_all and name not in defined:
                raise BadAddress(
                    "variable-undefined",
                    f"No Environment has a variable {name}.",
                    f"{report.suggest(name, defined)}Add it under variables in environments/<name>.yaml; "
                    "a folder's environment is dev.",
                )
        for environment, plan in environments.items():
            if set(names) <= set(plan.variables):
                where = f"With the variables of {environment}: "
                check_form(addresses.expand(written, plan.variables, environment))
    except BadAddress as problem:
        report.error(place, problem.rule, where + problem.message, problem.remedy)


def _check_volume_path(path: str) -> None:
    refuse_among_declarations(addresses.volume_location(path))


def check_secret_ref(spec: ConnectionSpec | LoadColumn, report: Report) -> None:
    if addresses.secret_variable(spec.secret_ref) == "HEADRACE_SECRET_KEY":
        message = "The secret named key would be HEADRACE_SECRET_KEY, which is Headrace's own."
        report.error(spec.at("secretRef"), "name-reserved", message, "Choose another name.")
