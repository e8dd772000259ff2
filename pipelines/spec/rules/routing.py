"""The `routing` block of a pipeline or a table."""

import re
from collections.abc import Sequence

from pipelines.spec.findings import Place, Report
from pipelines.spec.plans import AssetPlan
from pipelines.spec.routing import FORMATS, NoRoute, choose_engine
from pipelines.spec.rules.scope import ProjectScope, refuse_repeats
from pipelines.spec.schema.common import Routing
from pipelines.spec.trains import SUPPORTED_TRAINS, TRAINS

_SERIAL = re.compile(r"(?P<family>[0-9]{4}\.[0-9]{2})[.-].+")


def check_routing(routing: Routing, report: Report) -> None:
    if routing.block.get("format") in (None, ""):
        report_missing_format(routing.at("format"), report)
    refuse_repeats(((consumer.name, consumer.at()) for consumer in routing.consumers), "consumer", report)


def report_missing_format(place: Place, report: Report) -> None:
    remedy = f"Write routing: {{format: iceberg}}. The formats are {', '.join(FORMATS)}."
    report.error(place, "format-required", "routing.format is missing.", remedy)


def check_pins(routing: Routing, operation_classes: set[str], report: Report) -> None:
    engines = set()
    for operation_class in operation_classes if routing.format else ():
        try:
            engines.add(choose_engine(routing.format, operation_class, routing.engine).engine)
        except NoRoute as error:
            report.error(routing.at("engine"), "engine-not-permitted", str(error), "Remove the engine pin.")
    if routing.train:
        _check_train(routing, engines, report)


def check_formats_read(routing: Routing, assets: Sequence[AssetPlan], project: ProjectScope) -> None:
    for asset in assets if routing.format else ():
        formats = {name: format for name in asset.reads if (format := project.format_of(name))}
        try:
            choose_engine(routing.format, asset.operation_class, routing.engine)
        except NoRoute:
            continue  # `check_pins` says why
        try:
            choose_engine(routing.format, asset.operation_class, routing.engine, reads=formats)
        except NoRoute as error:
            place = routing.at("engine" if routing.engine else "format")
            remedy = "Copy the table to Iceberg in a pipeline of its own, or remove an engine pin."
            project.report.error(place, "engine-not-permitted", f"{asset.name}: {error}", remedy)


def _check_train(routing: Routing, engines: set[str], report: Report) -> None:
    train, place = routing.train, routing.at("train")
    remedy = f"Pin one of {', '.join(SUPPORTED_TRAINS)}, or leave the train out."
    if serial := _SERIAL.fullmatch(train):
        message = f"{train} is one release inside a family."
        report.error(place, "train-pin-is-a-family", message, f"Pin the family, {serial['family']}.")
    elif train not in TRAINS:
        report.error(place, "train-unknown", f"There is no release train {train}.", remedy)
    elif train not in SUPPORTED_TRAINS:
        report.error(place, "train-out-of-support", f"The train {train} is out of support.", remedy)
    else:
        for engine in engines.difference(TRAINS[train]):
            remedy = f"Pin a newer train, or use {' or '.join(TRAINS[train])}."
            report.error(place, "engine-not-in-train", f"The train {train} does not run {engine}.", remedy)
