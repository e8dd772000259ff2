from collections.abc import Mapping
from dataclasses import replace

from pipelines.folders import Tree
from pipelines.spec.compiler import Compilation, compile_project


def compile_tree(tree: Tree, existing_formats: Mapping[str, str] | None = None) -> Compilation:
    """The compiler's findings, together with those about files that never reached it."""
    compilation = compile_project(tree.files, existing_formats)
    if not tree.findings:
        return compilation
    return replace(compilation, plan=None, findings=tuple(sorted((*tree.findings, *compilation.findings))))
