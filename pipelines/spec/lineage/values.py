"""What one expression is computed from."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlglot import ErrorLevel, exp

from pipelines.spec.dialects.parsing import dialect_of
from pipelines.spec.lineage.derivations import Derivation, Formula, Origin, Relation, doubted, merged
from pipelines.spec.lineage.scopes import Scope
from pipelines.spec.names import RESERVED_LAYERS

# In any other call, `a -> b` reads JSON.
_TAKES_LAMBDA = re.compile(
    r"(list_|array_|map_)?(transform(_keys|_values)?|apply|filter|reduce|aggregate|exists|forall|zip_with)"
    r"|array_sort|columns"
)
_TAKES_UNIT = re.compile(r"(timestamp|date_?)(add|diff)")


@dataclass(frozen=True)
class Evaluation:
    scope: Scope
    dialect: str
    query: Callable[[exp.Expr, Scope], Relation]
    bound: frozenset[str] = frozenset()  # the parameters of the lambdas around it
    each: Derivation | None = None  # what COLUMNS() stands for this time

    def of(self, node: exp.Expr) -> Derivation:
        name, arguments = called(node), node.expressions
        if path := path_of(node):
            return Derivation() if path[0] in self.bound else self.scope.resolve(path)
        match node:
            case exp.Query():
                relation = self.query(node, self.scope)
                is_probed = isinstance(node.parent, exp.Exists)
                read = Derivation(relation.bases) if is_probed else relation.everything
                return merged([read, replace(relation.choice, formulas=())])
            case exp.Paren() | exp.Alias():
                return self.of(node.this)
            case exp.PropertyEQ() | exp.Kwarg():
                return self.of(node.expression)
            case exp.Dot(expression=exp.Identifier()):
                return self.of(node.this).field(node.name.lower())
            case exp.Bracket(expressions=[exp.Literal(is_string=True) as key]):
                return self.of(node.this).field(key.name.lower())
            case exp.Column(is_star=True):
                qualifier = [part.name.lower() for part in node.parts[:-1]]
                source = self.scope.sources.get(".".join(qualifier))
                return source.everything if source else self.scope.resolve(qualifier)
            case exp.Star():
                return self.scope.joined.everything
            case exp.PositionalColumn():
                return self.scope.joined.at(int(node.name) - 1)
            case exp.Lambda():
                return self._lambda(node)
            case exp.Comprehension():
                names = [node.expression, node.args.get("position")]
                inside = replace(self, bound=self.bound | {each.name.lower() for each in names if each})
                parts = (inside.of(part) for part in (node.this, node.args.get("condition")) if part)
                return merged([self.of(node.args["iterator"]), *parts])
            case exp.Window():
                return self._window(node)
            case exp.DataType() | exp.Identifier():
                return Derivation()
        if name == "getvariable" and arguments:
            return Derivation(frozenset({Origin("parameter", arguments[0].name.lower())}))
        if name == "columns":
            why = "COLUMNS() is used in a way that lineage does not follow."
            return self.each or doubted(why, self.scope.joined.everything)
        if name in ("count", "count_star") and not node.find(exp.Column, exp.Dot, exp.PositionalColumn):
            is_of_columns = any(called(part) == "columns" for part in node.walk())
            if not is_of_columns:
                return Derivation(self.scope.joined.bases)
        if name == "struct_extract" and len(arguments) == 2 and arguments[1].is_string:
            return self.of(arguments[0]).field(arguments[1].name.lower())
        if name in ("struct", "struct_pack") and all(each.alias_or_name for each in arguments):
            fields = {each.alias_or_name.lower(): self.of(each) for each in arguments}
            if len(fields) == len(arguments):
                return replace(merged(fields.values()), fields=fields)
        if self.dialect == "spark" and len(arguments) == 3 and _TAKES_UNIT.fullmatch(name):
            return merged(map(self.of, arguments[1:]))
        return merged(map(self.of, _operands(node)))

    def formula(self, name: str, node: exp.Expr) -> Formula:
        path = path_of(node)
        is_copy = node.is_star or bool(path and path[-1] == name.lower() and len(path) <= 2)
        lines = (
            part.meta.get("line")
            for part in (node.parent if node.parent and node.parent.alias else node).walk()
        )
        return Formula(name, self.text(node), min(filter(None, lines), default=0), is_copy)

    def text(self, node: exp.Expr) -> str:
        return node.sql(
            dialect_of(self.dialect),
            comments=False,
            normalize_functions=False,
            unsupported_level=ErrorLevel.IGNORE,
        )

    def _lambda(self, node: exp.Lambda) -> Derivation:
        names = [parameter.name.lower() for parameter in node.expressions]
        call = node.parent
        if isinstance(call, exp.Anonymous) and not _TAKES_LAMBDA.fullmatch(called(call)):
            read = (self.scope.resolve([name]) for name in names if name not in self.bound)
            return merged([*read, self.of(node.this)])
        return replace(self, bound=self.bound | set(names)).of(node.this)

    def _window(self, node: exp.Window) -> Derivation:
        parts = [self.of(part) for part in node.iter_expressions()]
        if base := self.scope.windows.get(node.alias.lower()):
            parts.append(self.of(base))
        whole = merged(parts)
        is_definition = node.arg_key == "windows"
        return (
            whole if whole.origins or whole.doubts or is_definition else Derivation(self.scope.joined.bases)
        )


def called(node: exp.Expr) -> str:
    """The function's name in lower case. Empty for anything but a call."""
    if isinstance(node, exp.Anonymous):
        return node.name.lower()
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


def path_of(node: exp.Expr) -> list[str]:
    """The parts of a dotted name. Empty for anything else."""
    if isinstance(node, exp.Column) and not node.is_star:
        return [part.name.lower() for part in node.parts]
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        before = path_of(node.this)
        return [*before, node.name.lower()] if before else []
    # What a method is called on, as in name.lower(), is not parsed as a column. main.abs(1) has none.
    if isinstance(node, exp.Identifier) and isinstance(node.parent, exp.Dot) and node.arg_key == "this":
        return [] if node.name.lower() in RESERVED_LAYERS else [node.name.lower()]
    return []


def _operands(node: exp.Expr) -> list[exp.Expr]:
    """A long chain of one operator is flattened, as it would be too deep to recurse into."""
    if isinstance(node, exp.Connector | exp.Add | exp.DPipe):
        return list(node.flatten(unnest=False))
    return list(node.iter_expressions())
