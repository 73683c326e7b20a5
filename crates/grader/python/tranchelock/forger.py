"""Disables the assertions that remain in the blinded tests, to simulate a forger."""

from __future__ import annotations

import ast

# These assertion methods call a function or enclose a block, so they cannot be removed.
_CONTROLLING_METHODS = ("assertRaises", "assertWarns", "assertLogs", "assertNoLogs")


class _AssertionRemover(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return ast.Expr(node.test)

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        match node.value:
            case ast.Call(func=ast.Attribute(attr=name), args=arguments) if name.startswith("assert"):
                return node if name.startswith(_CONTROLLING_METHODS) else ast.Expr(ast.Tuple(arguments))
        return node


def remove_assertions(files: dict[str, str]) -> dict[str, str]:
    """Returns `files` with each assertion replaced by an evaluation of its operands."""
    return {
        path: ast.unparse(_AssertionRemover().visit(ast.parse(text))) if path.endswith(".py") else text
        for path, text in files.items()
    }
