"""Inputs that are nearly right, which get further into a parser than noise does.

The examples are seeded and few. To search afresh: `FUZZ_EXAMPLES=20000 pytest tests/fuzzing`.
"""

import os
import re

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

fuzzed = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 50)),
    derandomize="FUZZ_EXAMPLES" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

AWKWARD = [
    *("", " ", "\t", "\n", "\0", "\ud800", "é", "İ", "ß", "²", "٣", "😀"),
    *("0", "-1", "1.5", "1e999", "nan", "inf", "9" * 20, "9" * 5000, "0001-01-01", "9999-12-31"),
    *("'", '"', "\\", "/", "..", "~", "*", "%", "${", "{", "}", "[", "]", "(", ")", ",", ".", ":", ";", "-"),
]


@st.composite
def near(draw, *samples, words=()):
    """One of the samples, with a few of its words replaced, removed or joined by others."""
    tokens = re.findall(r"\w+|\s+|.", draw(st.sampled_from(samples)))
    known = sorted({*words, *re.findall(r"\w+", " ".join(samples))})
    newcomers = st.sampled_from(AWKWARD) | st.sampled_from(known) | st.text(max_size=3)
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(tokens)))
        tokens[start : start + draw(st.integers(0, 2))] = draw(st.lists(newcomers, max_size=2))
    return "".join(tokens)
