"""Reduces a test module to `assert` statements without messages, and removes the text that describes its tests."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import count

from .flow import can_suppress, get_called_name, list_blocks
from .forms import expand_assertion, parse_template, read_assertion, take_message_assertion
from .purity import PURE_BUILTINS
from .scopes import Function, Scope


class Normalizer:
    def __init__(self, scope: Scope, defined_names: set[str], has_autospec: bool) -> None:
        """`scope` has the module's imports, and `defined_names` the names of the functions that the module defines."""
        self._scope, self._defined_names, self._has_autospec = scope, defined_names, has_autospec
        self._names: Iterator[str] = (f"_item{index}" for index in count())

    def normalize_function(self, function: Function) -> None:
        if function.name.startswith("test") and ast.get_docstring(function) is not None:
            function.body[0] = ast.Pass()
        _nest_after_early_return(function.body)
        self._normalize_block(function.body)
        _inline_expected_objects(function)

    def _normalize_block(self, block: list[ast.stmt]) -> None:
        simplified = [new for statement in block for new in _simplify_statement(statement)]
        block[:] = [new for statement in simplified for new in self._normalize_statement(statement)]

    def _normalize_statement(self, statement: ast.stmt) -> list[ast.stmt]:
        is_overridden = get_called_name(getattr(statement, "value", statement)) in self._defined_names
        if not is_overridden and (test := read_assertion(statement, self._scope, self._has_autospec)):
            return expand_assertion(ast.copy_location(test, statement), self._names)
        following: list[ast.stmt] = []
        if isinstance(statement, ast.With):
            is_suppressing = can_suppress(statement, self._scope)
            for item in statement.items:
                if get_called_name(item.context_expr) == "subTest" and isinstance(item.context_expr, ast.Call):
                    item.context_expr.args, item.context_expr.keywords = [], []
                if test := take_message_assertion(item, self._scope, self._names):
                    following += expand_assertion(test, self._names)
            if is_suppressing:
                return [statement, *following]
        if not catches_assertions(statement):
            for block in list_blocks(statement):
                self._normalize_block(block)
        return [statement, *following]


def _nest_after_early_return(body: list[ast.stmt]) -> None:
    """Moves the statements after `if …: …; return` into its `else`, so that each branch runs to its end."""
    for index, statement in enumerate(body):
        match statement:
            case ast.If(body=[*_, ast.Return(value=None)], orelse=[]):
                statement.body[-1], statement.orelse = ast.Pass(), body[index + 1 :]
                del body[index + 1 :]
                return _nest_after_early_return(statement.orelse)
    return None


def _simplify_statement(statement: ast.stmt) -> list[ast.stmt]:
    """Returns statements equivalent to `statement`, in forms that the analysis supports."""
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            is_literal = not any(isinstance(node, ast.Name) for value in values for node in ast.walk(value))
            if is_literal and len(targets) == len(values) and all(isinstance(name, ast.Name) for name in targets):
                return [
                    ast.copy_location(ast.Assign([name], value), statement)
                    for name, value in zip(targets, values, strict=True)
                ]
        case ast.With(
            items=[ast.withitem(context_expr=opened, optional_vars=ast.Name(id=name))], body=[ast.Assign() as read]
        ):
            uses = [node for node in ast.walk(read) if isinstance(node, ast.Name) and node.id == name]
            is_read = get_called_name(read.value) in ("load", "read", "readlines")
            if get_called_name(opened) == "open" and is_read and len(uses) == 1:
                read.value = parse_template(ast.unparse(read.value), **{name: opened})
                return [read]
        case ast.Expr(
            value=ast.Call(func=ast.Attribute(attr="assertRaisesRegex"), args=[_, _, function, *arguments])
            | ast.Call(func=ast.Attribute(attr="assertRaises"), args=[_, function, *arguments]) as call
        ) if not isinstance(function, ast.Starred):
            manager = ast.Call(call.func, call.args[: -1 - len(arguments)], [])
            body = ast.Call(function, arguments, call.keywords)
            item = ast.withitem(ast.copy_location(manager, call), None)
            return [ast.copy_location(ast.With([item], [ast.Expr(body)]), statement)]
    return [statement]


def _inline_expected_objects(function: Function) -> None:
    """Inlines `expected = Point(1, 2)` into the only comparison that uses it, so that it can get decoys."""
    constructions = {
        target.id: statement
        for statement in function.body
        if isinstance(statement, ast.Assign)
        and isinstance(target := statement.targets[0], ast.Name)
        and _is_literal_construction(statement.value)
    }
    counts = (
        Counter(node.id for node in ast.walk(function) if isinstance(node, ast.Name)) if constructions else Counter()
    )
    for statement in list(function.body):
        test = getattr(statement, "test", None) if isinstance(statement, ast.Assert) else None
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq):
            name = getattr(test.comparators[0], "id", "")
            if name in constructions and counts[name] == 2:
                test.comparators[0] = constructions[name].value
                function.body.remove(constructions[name])


def _is_literal_construction(node: ast.expr) -> bool:
    if not get_called_name(node)[:1].isupper():
        return False
    return all(part.id[:1].isupper() for part in ast.walk(node) if isinstance(part, ast.Name))


def catches_assertions(statement: ast.stmt) -> bool:
    """Whether `statement` has a handler that can catch `AssertionError`, so that its assertions must raise."""
    caught = (
        ast.unparse(handler.type) if handler.type else "BaseException" for handler in getattr(statement, "handlers", ())
    )
    return any("Exception" in text or "AssertionError" in text for text in caught)


def restore_builtins(tree: ast.Module) -> None:
    """Imports the pure builtins again after each `import *`, so that the work cannot replace them."""
    loaded_names: set[str] = set()
    bound_names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (loaded_names if isinstance(node.ctx, ast.Load) else bound_names).add(node.id)
        else:
            bound_names.add(getattr(node, "asname", None) or getattr(node, "name", ""))
    names = sorted(PURE_BUILTINS & loaded_names - bound_names)
    for index, statement in reversed(list(enumerate(tree.body))):
        if names and isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
            tree.body.insert(index + 1, ast.ImportFrom("builtins", [ast.alias(name) for name in names], 0))
