"""Guessing what a misspelt name was meant to be."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_NAME = 200


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A question to put in front of a remedy, ending in a space; empty when nothing is close."""
    spellings = {candidate.lower(): candidate for candidate in known}
    name = name[:_LONGEST_NAME].lower()
    # A table written without its layer is far from its full name by edit distance.
    matches = sorted(candidate for candidate in spellings if candidate.endswith(f".{name}"))
    matches = matches or get_close_matches(name, spellings, n=1, cutoff=0.7)
    return f"Did you mean {spellings[matches[0]]}? " if matches else ""
