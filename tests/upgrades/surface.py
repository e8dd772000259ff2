"""What users' programs rely on, a line for each part. `python -m tests.upgrades.surface` records new ones."""

import argparse
import inspect
import os
import re
from enum import Enum
from pathlib import Path

RECORD = Path(__file__).with_name("surface.txt")
ROOT = Path(__file__).parents[2]


def api():
    from console.api import calls, messages

    for call in calls.METHODS.values():
        yield f"call {call.name}({call.input.name}) {call.output.name}"
    kinds, enums = [*messages.desc().messages], [*messages.desc().enums]
    for kind in kinds:
        kinds += kind.nested_messages
        enums += kind.nested_enums
        yield from (f"message {kind.name}.{field.json_name} = {field.number}" for field in kind.fields)
    for enum in enums:
        yield from (f"enum {enum.name}.{value.name} = {value.number}" for value in enum.values)


def commands():
    from django.core.management import get_commands, load_command_class

    from console.cli import COMMANDS

    def parts(parser, words):
        yield f"command {words}"
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for verb, inner in action.choices.items():
                    yield from parts(inner, f"{words} {verb}")
            elif action.help != argparse.SUPPRESS and action.dest != "help":
                for flag in action.option_strings:
                    yield f"command {words} {flag}"
                    yield from (f"command {words} {flag}={choice}" for choice in action.choices or ())

    for name in COMMANDS:
        yield from parts(load_command_class(get_commands()[name], name).create_parser("headrace", name), name)


def yaml_fields():
    from pipelines.spec.resources import SHAPES
    from tests.pipelines.spec.fields import fields_of, spelled

    for kind, shape in SHAPES.items():
        yield from (f"yaml {spelled(path)}" for path in fields_of(shape, (kind,)))


def routes():
    from django.urls import URLResolver, get_resolver

    def paths(resolver, prefix):
        for entry in resolver.url_patterns:
            path = prefix + re.sub(r"<[^>]+>", "*", str(entry.pattern))
            yield from paths(entry, path) if isinstance(entry, URLResolver) else [f"route {path}"]

    return paths(get_resolver(), "/")


def settings():
    source = (ROOT / "console/configuration.py").read_text()
    return (f"setting {name}" for name in re.findall(r'"(HEADRACE_[A-Z_]+)"', source))


def python():
    from pipelines import builder
    from pipelines.plane.steps import context

    for kind in (*(getattr(builder, name) for name in builder.__all__), context.Context, context.Volume):
        yield f"python {kind.__name__}"
        if issubclass(kind, Enum):
            yield from (f"python {kind.__name__}.{member.name}" for member in kind)
            continue
        for name in {*vars(kind), *getattr(kind, "__annotations__", ())}:
            if not name.startswith("_"):
                yield f"python {kind.__name__}.{name}"
                if inspect.isroutine(method := getattr(kind, name, None)):
                    arguments = [each for each in inspect.signature(method).parameters if each != "self"]
                    yield from (f"python {kind.__name__}.{name}({argument})" for argument in arguments)


def current():
    return {line for part in (api, commands, yaml_fields, routes, settings, python) for line in part()}


def recorded():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | current())))
