"""In the step's process: the script is loaded and run, and the runner is told how it ended."""

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from pipelines.plane.steps.batching import batches_of
from pipelines.plane.steps.context import Channel, Context, Refused
from pipelines.plane.steps.spooling import Spool

_MODULE = "headrace_step"
_OWN_CODE = str(Path(__file__).parent)
_MOST_FRAMES = 40
_MOST_CAUSES = 5
_LONGEST_REASON = 64 * 1024


def execute(descriptor: int) -> None:
    channel = Channel(descriptor)
    job = channel.ask("job")
    output = Path(job["output"])
    try:
        context = Context(channel, job["values"])
        run = _load(job["file"], job["source"], output.parent / "code").run
        spool = Spool(output)
        for batch in batches_of(run(context), job["map_columns"]):
            spool.add(batch)
        last_word: dict[str, Any] = {"rows": spool.finish()}
    except BaseException as error:
        last_word = _describe(error, job["file"])
    channel.ask("end", last_word)


def _load(file: str, source: str, folder: Path) -> ModuleType:
    # It can be imported, as multiprocessing and pickle need.
    folder.mkdir()
    path = folder / f"{_MODULE}.py"
    path.write_text(source)
    sys.path.append(str(folder))
    sys.argv = [file]
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = str(path)
    exec(compile(source, file, "exec", dont_inherit=True), module.__dict__)
    return module


def _describe(error: BaseException, file: str) -> dict[str, Any]:
    lines = [
        line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == file
    ]
    error_class, message = "python_error", _reason(error)
    if isinstance(error, Refused):
        error_class, message = error.error_class, error.message
    elif isinstance(error, SystemExit):
        message = f"The script called sys.exit({error.code!r:.1000}). To end a step, return from run()."
    elif isinstance(error, MemoryError):
        error_class, message = "out_of_memory", "The script ran out of memory. Yield its rows in batches."
    elif isinstance(error, ModuleNotFoundError):
        message += ". A step is one file: what it imports must be installed where the worker runs."
    return {
        "error_class": error_class,
        "message": message,
        "line": lines[-1] if lines else None,
        "chain": [(_frames(each), _reason(each)) for each in _chain(error)] if lines else [],
    }


def _chain(error: BaseException | None) -> list[BaseException]:
    """The first cause comes first."""
    chain: list[BaseException] = []
    while error is not None and error not in chain and len(chain) < _MOST_CAUSES:
        chain.insert(0, error)
        error = error.__cause__ if error.__suppress_context__ else error.__context__
    return chain


def _frames(error: BaseException) -> list[str]:
    """With no source text: whoever may read a log may not read files."""
    frames = [
        f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}'
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(_OWN_CODE)
    ]
    half = _MOST_FRAMES // 2
    return frames if len(frames) <= _MOST_FRAMES else [*frames[:half], "  …", *frames[-half:]]


def _reason(error: BaseException) -> str:
    if isinstance(error, Refused):
        return error.message
    reason = "".join(traceback.format_exception_only(error)).strip()
    if isinstance(error, BaseExceptionGroup):
        reason += "".join(f"\n{_reason(each)}" for each in error.exceptions[:_MOST_CAUSES])
    return reason[:_LONGEST_REASON]
