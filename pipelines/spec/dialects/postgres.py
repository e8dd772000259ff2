from sqlglot import exp

SAME_FUNCTIONS = ()


def keep_meaning(tree: exp.Expr) -> exp.Expr:
    return tree
