"""The declarations of a pipeline's parameters."""

from pipelines.spec.findings import Report
from pipelines.spec.parameters import check_value, read_value
from pipelines.spec.plans import Parameter
from pipelines.spec.rules.keys import refuse_keys, require_keys
from pipelines.spec.rules.scope import refuse_past, refuse_repeats
from pipelines.spec.schema.pipeline import ParameterDeclaration, PipelineSpec

MAX_PARAMETERS = 32
MAX_CHOICES = 64
MAX_CHOICE_LENGTH = 256
ORDERED_TYPES = ("integer", "decimal", "date", "timestamp")

_TYPES_TAKING = {
    "maxLength": ("string",),
    "pattern": ("string",),
    "min": ORDERED_TYPES,
    "max": ORDERED_TYPES,
    "scale": ("decimal",),
    "values": ("enum",),
}


def compile_parameters(spec: PipelineSpec, report: Report) -> tuple[Parameter, ...]:
    refuse_past(MAX_PARAMETERS, len(spec.parameters), "parameters", spec.at("parameters"), report)
    refuse_repeats(((each.name, each.at("name")) for each in spec.parameters), "parameter", report)
    parameters = []
    for declared in spec.parameters:
        _check_use(declared, spec, report)
        if declared.type:
            parameters.append(_compile_parameter(declared, report))
    return tuple(parameters)


def _check_use(declared: ParameterDeclaration, spec: PipelineSpec, report: Report) -> None:
    if declared.name.startswith("rl_"):
        message = "Names that start with rl_ belong to the platform's own variables."
        report.error(declared.at("name"), "name-reserved", message, "Choose another name.")
    if declared.wrote("secretRef"):
        message = "A parameter cannot be a secret: its value is shown with the run."
        report.error(declared.at("secretRef"), "parameter-secret", message, "Remove secretRef.")
    if declared.required and declared.wrote("default"):
        message = "A required parameter never uses its default."
        report.error(declared.at("default"), "parameter-default", message, "Remove required or default.")
    for starter in ("schedule", "automation"):
        if declared.required and spec.wrote(starter):
            message = f"The {starter} could not supply the required parameter {declared.name}."
            report.error(
                declared.at("required"), "parameter-unsupplied", message, "Give it a default instead."
            )


def _compile_parameter(declared: ParameterDeclaration, report: Report) -> Parameter:
    foreign = [key for key, types in _TYPES_TAKING.items() if declared.type not in types]
    refuse_keys(declared, foreign, f"on a parameter of type {declared.type}", report)
    if declared.type == "enum":
        _check_choices(declared, report)
    # Bounds join only once they are known to be readable, since values are compared with them.
    parameter = Parameter(**declared.model_dump(exclude={"min", "max", "secret_ref"}))
    if declared.type in ORDERED_TYPES:
        parameter = parameter.model_copy(update=_bounds(declared, parameter, report))
    if parameter.default is not None and (parameter.type != "enum" or parameter.values):
        try:
            check_value(parameter, parameter.default)
        except ValueError as error:
            message = f"The default of {parameter.name} is not a value that it takes."
            report.error(declared.at("default"), "parameter-default", message, str(error))
    return parameter


def _bounds(declared: ParameterDeclaration, unbounded: Parameter, report: Report) -> dict[str, str]:
    bounds = {}
    for key, text in (("min", declared.min), ("max", declared.max)):
        if text is None:
            continue
        try:
            check_value(unbounded, text)
            bounds[key] = text
        except ValueError as error:
            message = f"{key} is not a value of the parameter's type."
            report.error(declared.at(key), "parameter-bounds", message, str(error))
    values = [read_value(unbounded.type, text) for text in bounds.values()]
    if values != sorted(values):
        report.error(declared.at("max"), "parameter-bounds", "max is below min.", "Swap or correct them.")
        return {}
    return bounds


def _check_choices(declared: ParameterDeclaration, report: Report) -> None:
    require_keys(declared, ("values",), "An enum", report)
    refuse_past(MAX_CHOICES, len(declared.values), "values", declared.at("values"), report)
    refuse_repeats(declared.each("values"), "value", report)
    for choice, place in declared.each("values"):
        if not 1 <= len(choice) <= MAX_CHOICE_LENGTH:
            message = f"A value is {len(choice)} characters long."
            report.error(place, "out-of-range", message, f"Write 1 to {MAX_CHOICE_LENGTH} characters.")
