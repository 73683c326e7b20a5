"""Removes the constants that only assertions used: variables, cells of tables and arguments of helpers."""

from __future__ import annotations

import ast

from .analysis import Analysis
from .scopes import WHOLE, Expression, Scope, get_key


class _Pruner(ast.NodeTransformer):
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        tables = [
            *analysis.loops.values(),
            *(table for routine in analysis.routines for table in routine.parameter_tables.values()),
        ]
        # The structure of a container node is preserved even if its elements are pruned.
        self._containers = {node for table in tables for node in table.containers}
        self._removable: set[ast.AST] = {node for node, _ in analysis.definitions}
        self._needed: set[ast.AST] = set()
        # Empty literals that replace the values of which only the type is used.
        self._replacements: dict[ast.AST, ast.expr] = {}
        self._skipped: set[ast.AST] = self._removable | {
            node for node in self._containers if isinstance(node, ast.Name)
        }

    def mark_needed_values(self) -> None:
        analysis = self._analysis
        exported = (variable for name, variable in analysis.scope.variables.items() if name in analysis.exported_names)
        for value in [*analysis.required_values, *(value for variable in exported for value in variable.values)]:
            self._mark_value_needed(value, WHOLE)
        self._mark_uses(analysis.tree, analysis.scope, self._skipped)
        # The traversal above skipped constant loop tables, which may contain marks and other required values.
        for node, scope in analysis.definitions:
            if node in self._containers:
                self._mark_uses(node, scope, self._skipped)

    def _mark_uses(self, root: ast.AST, scope: Scope, skipped: set[ast.AST]) -> None:
        for name, name_scope in self._analysis.list_loads(root, scope, skipped):
            variable = name_scope.find_variable(name.id)
            parent = self._analysis.parents.get(name)
            for value in variable.values if variable else ():
                if name_scope.is_type_test(parent) and (empty := _create_empty_literal(value.node)):
                    self._replacements[value.node] = empty
                else:
                    self._mark_value_needed(value, get_key(parent))

    def _mark_value_needed(self, value: Expression, key: object) -> None:
        node, scope = value
        if node in self._needed:
            return
        elements = _index_elements(node) if key is not WHOLE and node in self._removable else {}
        if key in elements:
            self._containers.add(node)
            self._removable.update(elements.values())
            node = elements[key]
        self._needed.add(node)
        self._mark_uses(node, scope, set())

    def visit(self, node: ast.AST) -> ast.AST:
        if node in self._needed:
            return node
        if node in self._removable and node not in self._containers:
            return self._replacements.get(node, ast.Constant(None))
        return self.generic_visit(node)

    def mark_keys(self) -> None:
        """Marks the keys of each preserved dictionary as needed, so that they stay distinct."""
        for node in self._containers:
            self._needed.update(filter(None, node.keys) if isinstance(node, ast.Dict) else ())


def _create_empty_literal(node: ast.expr) -> ast.expr | None:
    """Returns an empty literal of the same type as `node`, or `None` if `node` is not a literal."""
    try:
        return ast.parse(repr(type(ast.literal_eval(node))()), mode="eval").body
    except (ValueError, TypeError):
        return None


def _index_elements(node: ast.expr) -> dict[object, ast.expr]:
    if isinstance(node, ast.Dict) and all(isinstance(key, ast.Constant) for key in node.keys):
        return {ast.literal_eval(key): value for key, value in zip(node.keys, node.values, strict=True) if key}
    is_sequence = isinstance(node, ast.List | ast.Tuple) and not any(
        isinstance(item, ast.Starred) for item in node.elts
    )
    return dict(enumerate(node.elts)) if is_sequence else {}  # type: ignore[attr-defined]


def remove_unused_constants(analysis: Analysis) -> None:
    pruner = _Pruner(analysis)
    pruner.mark_needed_values()
    pruner.mark_keys()
    pruner.visit(analysis.tree)
