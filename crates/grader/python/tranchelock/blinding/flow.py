"""Control flow analysis: which statements of a test run regardless of the work's behaviour."""

from __future__ import annotations

import ast

from .scopes import Scope

_RAISES = ("raises", "assertRaises", "assertRaisesRegex", "RaisesGroup")
_SUPPRESSORS = (*_RAISES, "suppress")
_EXIT_CALLS = frozenset({"skip", "skipTest", "xfail", "importorskip", "assume", "SkipTest"})


def get_called_name(node: ast.AST) -> str:
    """Returns `f` if `node` is `f(…)` or `x.f(…)`."""
    function = getattr(node, "func", None)
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _has_exception_argument(manager: ast.expr) -> bool:
    """Whether `manager` is a call with an exception class as an argument, such as `ignore(KeyError)`."""
    classes = (part for argument in getattr(manager, "args", ()) for part in getattr(argument, "elts", [argument]))
    return any(ast.unparse(part).endswith(("Error", "Exception")) for part in classes)


def can_suppress(statement: ast.With | ast.AsyncWith, scope: Scope) -> bool:
    """Whether the body of `statement` may exit early without failing the test."""

    def is_suppressor(manager: ast.expr) -> bool:
        # A table can hold `pytest.raises(…)` in one row and `nullcontext()` in another.
        variable = scope.find_variable(manager.id) if isinstance(manager, ast.Name) else None
        if variable:
            return not variable.values or any(
                is_suppressor(node) for node, _ in variable.values if isinstance(node, ast.Call)
            )
        return (
            isinstance(manager, ast.IfExp)
            or get_called_name(manager) in _SUPPRESSORS
            or _has_exception_argument(manager)
        )

    has_raise = any(isinstance(inner, ast.Raise) for inner in statement.body)
    return has_raise or any(is_suppressor(item.context_expr) for item in statement.items)


def can_exit(statement: ast.AST, jumps: tuple[type[ast.stmt], ...] = (ast.Continue, ast.Break)) -> bool:
    """Whether `statement` may skip the statements after it without failing the test."""
    if isinstance(statement, (ast.Return, *jumps)) or get_called_name(statement) in _EXIT_CALLS:
        return True
    is_definition = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda)
    return not is_definition and any(can_exit(child, jumps) for child in ast.iter_child_nodes(statement))


def list_blocks(statement: ast.AST) -> list[list[ast.stmt]]:
    """Returns the nested blocks of the compound `statement`."""
    clauses = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    blocks = (getattr(clause, name, None) for clause in clauses for name in ("body", "orelse", "finalbody"))
    return [block for block in blocks if block]
