"""Which values a test modifies, directly or through another name."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from .flow import get_called_name
from .scopes import Scope

# The results of these methods share elements with the receiver.
_VIEW_METHODS = frozenset({"copy", "get", "items", "values"})
_REMOVING_METHODS = frozenset({"pop", "popitem", "popleft", "setdefault"})


def is_modified(name: ast.Name, scope: Scope, parents: Mapping[ast.AST, ast.AST]) -> bool:
    """Whether this use of `name` mutates its value or an element of it."""
    node: ast.AST = name
    while isinstance(parent := parents[node], ast.Subscript | ast.Attribute) and parent.value is node:
        if not isinstance(parent.ctx, ast.Load):
            return True
        node, call = parent, parents[parent]
        if isinstance(call, ast.Call) and call.func is parent:
            if get_called_name(call) not in _VIEW_METHODS:
                # A call whose result is discarded is made for its effect.
                return isinstance(parents[call], ast.Expr) or get_called_name(call) in _REMOVING_METHODS
            node = call
    is_statement = isinstance(parent, ast.Call) and isinstance(parents[parent], ast.Expr)
    return is_statement and bool(scope.resolve_name(parent.func)) and scope.is_pure_call(parent)  # type: ignore[attr-defined, arg-type]


def list_aliases(node: ast.expr) -> Iterator[ast.Name]:
    """Yields the names whose values the value of `node` aliases, in whole or in part."""
    if isinstance(node, ast.Name):
        yield node
    elif isinstance(node, ast.Subscript | ast.Starred):
        yield from list_aliases(node.value)
    elif isinstance(node, ast.List | ast.Tuple | ast.Dict):
        for element in node.values if isinstance(node, ast.Dict) else node.elts:
            yield from list_aliases(element)
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _VIEW_METHODS:
        yield from list_aliases(node.func.value)
