"""Choosing the rule for a call by the types of its arguments.

A signature has one word for each argument; a last word ending in * stands for any number of them.

- A family of types, or several joined by |, takes the argument as it is: `int|decimal`.
- A word in capitals converts it to that type, as the dialect would: `DOUBLE`.
- `same` and `compared` bring all the arguments so marked to one type.
- `quoted` is a string literal, `whole` an integer literal, and `natural` one that is not negative.
- `zero` is 0 and `fraction` a literal from 0 to 1; `flat` is a list of plain values, and `texts` one of text.
"""

from collections.abc import Sequence

from pipelines.spec.dialects.direction import Direction
from pipelines.spec.dialects.values import NUMBERS, TIMES, TIMESTAMPTZ, Value

_PLAIN = (*NUMBERS, *TIMES, "text", "boolean", "blob")
_ANY = (*_PLAIN, "list", "struct", "map")
_ACCEPTED = {
    "any": _ANY,
    "same": _ANY,
    # The engines order and compare NULL inside a list or a struct differently.
    "plain": _PLAIN,
    "compared": _PLAIN,
    "number": NUMBERS,
    "DOUBLE": NUMBERS,
    "INTEGER": ("int",),
    "BIGINT": ("int",),
    "VARCHAR": _PLAIN,
    "DATE": (*TIMES, "text"),
    "TIMESTAMP": (*TIMES, "text"),
    "TIMESTAMPTZ": (*TIMES, "text"),
    "BOOLEAN": ("boolean", *NUMBERS),
}


def match(signature: str, arguments: Sequence[Value]) -> list[str] | None:
    """The word for each argument, if the signature takes them."""
    words = signature.split()
    if words and words[-1].endswith("*"):
        words[-1:] = [words[-1][:-1]] * (len(arguments) - len(words) + 1)
    fits = len(words) == len(arguments) and all(map(_accepts, words, arguments))
    return words if fits else None


def convert(words: Sequence[str], arguments: Sequence[Value], direction: Direction) -> tuple[Value, ...]:
    converted = [
        direction.cast(argument, TIMESTAMPTZ if word == "TIMESTAMPTZ" else word)
        if word.isupper()
        else argument
        for word, argument in zip(words, arguments, strict=True)
    ]
    if shared := [index for index, word in enumerate(words) if word in ("same", "compared")]:
        unified = direction.unify([arguments[index] for index in shared], compared="compared" in words)
        for index, value in zip(shared, unified, strict=True):
            converted[index] = value
    return tuple(converted)


def _accepts(word: str, argument: Value) -> bool:
    match word:
        case "quoted":
            return argument.family == "text" and argument.literal is not None
        case "whole":
            return argument.whole is not None
        case "natural":
            return argument.whole is not None and argument.whole >= 0
        case "zero":
            return argument.whole == 0
        case "fraction":
            return argument.family in NUMBERS and 0 <= float(argument.literal or -1) <= 1
        case "flat" | "texts" if argument.family == "list":
            return argument.element.family in (_PLAIN if word == "flat" else ("text",))
        case "interval" | "lambda":
            return argument.family == word
    return argument.family in (*_ACCEPTED.get(word, word.split("|")), "null", "unknown")
