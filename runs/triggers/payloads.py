"""From a delivery's body to a run's parameters. No message here repeats anything from the body."""

import json
from typing import NoReturn

from jsonpointer import resolve_pointer

from console.errors import InvalidArgument
from pipelines.spec.parameters import InvalidValues, resolve_values
from pipelines.spec.plans import PipelinePlan, WebhookPlan

MAX_DEPTH = 64

_MISSING = object()
_NOT_VALUES = {object: "nothing", type(None): "null", dict: "an object", list: "an array"}


def parameters_from(body: bytes, webhook: WebhookPlan, plan: PipelinePlan) -> dict[str, str]:
    document = _parse(body)
    given, problems = dict(webhook.constants), {}
    for name, pointer in webhook.pointers.items():
        value = resolve_pointer(document, pointer, _MISSING)
        if found := _NOT_VALUES.get(type(value)):
            problems[name] = f"The body has {found} at {pointer}. Send a string, a number or a boolean there."
        else:
            given[name] = json.dumps(value) if isinstance(value, bool) else value
    try:
        resolve_values(plan.parameters, given)
    except InvalidValues as invalid:
        problems = invalid.problems | problems
    if problems:
        fields = {f"parameters.{name}": problem for name, problem in problems.items()}
        raise InvalidArgument(str(InvalidValues(problems)), reason="bad_parameter", fields=fields)
    return given


def _parse(body: bytes) -> object:
    try:
        # Numbers stay as they were written: a float would round an amount or a long id.
        document = json.loads(body.decode(), parse_int=str, parse_float=str, parse_constant=_refuse_constant)
        is_too_deep = _is_too_deep(document)
    except ValueError:
        raise InvalidArgument("The body must be JSON, in UTF-8.", reason="not_json") from None
    except RecursionError:
        is_too_deep = True
    if is_too_deep:
        raise InvalidArgument(f"The body must be nested at most {MAX_DEPTH} levels deep.", reason="too_deep")
    return document


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError("NaN and Infinity are not JSON.")


def _is_too_deep(value: object, levels_left: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels_left == 0 or any(_is_too_deep(child, levels_left - 1) for child in children)
