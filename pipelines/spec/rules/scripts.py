"""What can be told about a Python step's script without running any of it."""

import ast
import symtable
import warnings

from pipelines.spec.rules.scope import PipelineScope

_RUN_REMEDY = "Write def run(ctx): at the top level, and return or yield the rows from it."


def check_script(source: str, path: str, pipeline: PipelineScope) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # the step's log will have them
            # Parsing alone would pass a return outside a function.
            compile(source, path, "exec", dont_inherit=True)
            module, symbols = ast.parse(source), symtable.symtable(source, path, "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it is nested too deeply"
        place = pipeline.place_in(path, getattr(error, "lineno", None) or 1)
        message = f"The script does not parse: {reason.rstrip('.')}."
        pipeline.report.error(place, "python-syntax", message, "Correct it.")
        return
    bound = {each.get_name() for each in symbols.get_symbols() if each.is_assigned() or each.is_imported()}
    if "run" not in bound:
        message = "The script defines no function named run."
        pipeline.report.error(pipeline.place_in(path), "python-run", message, _RUN_REMEDY)
    for node in module.body:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or node.name != "run":
            continue
        # A decorator may make anything of it.
        if not node.decorator_list and (problem := _problem_of(node)):
            pipeline.report.error(pipeline.place_in(path, node.lineno), "python-run", problem, _RUN_REMEDY)


def _problem_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    if isinstance(function, ast.AsyncFunctionDef):
        return "run is async, and nothing would await it."
    arguments = function.args
    positional = len(arguments.posonlyargs) + len(arguments.args)
    takes_one = (positional or arguments.vararg) and positional - len(arguments.defaults) <= 1
    return "" if takes_one and all(arguments.kw_defaults) else "run cannot be called with ctx alone."
