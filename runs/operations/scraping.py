"""Prometheus metrics, read from the database for each scrape, so that every web process gives the same.

An app adds to them with a module `gauges` that has `gauges(scope)`. That is how `holds` is reached.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib import import_module
from types import ModuleType

from django.apps import apps
from django.utils.module_loading import module_has_submodule

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.projects.models import Environment

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PLACE = ("project", "environment")


@dataclass(frozen=True)
class Scope:
    """What one scrape may see."""

    places: Mapping[int, tuple[str, str]]  # the values of PLACE, by environment id
    now: datetime


@dataclass(frozen=True)
class Gauge:
    name: str  # after headrace_
    help: str
    labels: tuple[str, ...]
    values: Mapping[tuple[str, ...], float]


def scrape(actor: Actor, now: datetime) -> bytes:
    from prometheus_client import CollectorRegistry, generate_latest  # kept out of every process's start
    from prometheus_client.core import GaugeMetricFamily
    from prometheus_client.registry import Collector

    readable = Environment.objects.filter(actor.holds(Permission.READ, "project"))
    places = {pk: (slug, name) for pk, slug, name in readable.values_list("pk", "project__slug", "name")}

    class Database(Collector):
        def collect(self) -> Iterator[GaugeMetricFamily]:
            for gauge in _gauges(Scope(places, now)):
                family = GaugeMetricFamily(f"headrace_{gauge.name}", gauge.help, labels=gauge.labels)
                for labels, value in sorted(gauge.values.items()):
                    family.add_metric(labels, value)
                yield family

    registry = CollectorRegistry()
    registry.register(Database())
    return generate_latest(registry)


def _gauges(scope: Scope) -> Iterable[Gauge]:
    return (gauge for source in _sources() for gauge in source.gauges(scope))


@cache
def _sources() -> list[ModuleType]:
    return [
        import_module(f"{app.name}.gauges")
        for app in apps.get_app_configs()
        if app.module and module_has_submodule(app.module, "gauges")
    ]
