"""The built-in ways to mask a column."""

import base64
import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import duckdb
from duckdb.func import PythonUDFType

from pipelines.plane.engines.duckdb.spelling import identifier
from pipelines.plane.failures import TaskFailed
from pipelines.spec.addresses import secret_variable
from pipelines.spec.load_plans import LoadColumnPlan, LoadPlan


def masked(value: str, plan: LoadColumnPlan) -> str:
    """For a `privacy` that is a word."""
    if plan.privacy == "hide":
        return f"CASE WHEN false THEN {value} END"
    return f"{identifier(_function_name(plan))}({value})"


def define_functions(
    connection: duckdb.DuckDBPyConnection, load: LoadPlan, secrets: Mapping[str, str]
) -> None:
    """Those that DuckDB lacks. A key stays in Python, so that no statement or error can show it."""
    for name, plan in {_function_name(plan): plan for plan in load.columns}.items():
        if plan.privacy == "sha512":
            _define(connection, name, lambda data: hashlib.sha512(data).hexdigest())
        elif plan.privacy == "aes":
            if not secrets.get(plan.secret_ref):
                variable = secret_variable(plan.secret_ref)
                raise TaskFailed(
                    "secret_missing", f"The column {plan.name} needs a key. Set {variable} on the worker."
                )
            _define(connection, name, _encryption(secrets[plan.secret_ref]))


def _function_name(plan: LoadColumnPlan) -> str:
    return f"aes:{plan.secret_ref}" if plan.privacy == "aes" else plan.privacy


def _encryption(secret: str) -> Callable[[bytes], str]:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    cipher = AESSIV(HKDF(SHA256(), length=64, salt=None, info=b"headrace privacy").derive(secret.encode()))
    return lambda data: base64.b64encode(cipher.encrypt(data, None)).decode() if data else ""


def _define(connection: duckdb.DuckDBPyConnection, name: str, mask: Callable[[bytes], str]) -> None:
    import pyarrow

    def mask_all(texts: Any) -> Any:
        return pyarrow.array([mask(text.encode()) for text in texts.to_pylist()], pyarrow.string())

    text = duckdb.sqltype("VARCHAR")
    connection.create_function(name, mask_all, [text], text, type=PythonUDFType.ARROW)
