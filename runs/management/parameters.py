"""A run's parameters, as a command line gives them."""

from console.errors import InvalidArgument


def parameter_values(pairs: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InvalidArgument("Give each parameter as -p NAME=VALUE.")
        if name in values:
            raise InvalidArgument(f"Parameter {name} is given twice. Give it once.")
        values[name] = value
    return values
