"""Rewrites unittest, mock and NumPy assertions as plain expressions."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from .flow import get_called_name
from .scopes import Scope

_OPERATORS: dict[str, type[ast.cmpop]] = {
    **dict.fromkeys(("Equal", "Equals", "ListEqual", "TupleEqual", "DictEqual", "SetEqual", "MultiLineEqual"), ast.Eq),
    "NotEqual": ast.NotEq,
    "Is": ast.Is,
    "IsNot": ast.IsNot,
    "In": ast.In,
    "NotIn": ast.NotIn,
    "Less": ast.Lt,
    "LessEqual": ast.LtE,
    "Greater": ast.Gt,
    "GreaterEqual": ast.GtE,
}
# `TestCase` methods that the judge calls, each with the number of positional arguments before `msg`.
_CASE_METHODS = {"AlmostEqual": 3, "NotAlmostEqual": 3, "CountEqual": 2, "SequenceEqual": 2, "Regex": 2, "NotRegex": 2}
_MOCK_METHODS = frozenset(
    f"assert_{name}" for name in ("called", "called_once", "called_with", "called_once_with", "any_call", "not_called")
)
# The prefix of calls that only the judge evaluates. See `tranchelock.predicates`.
JUDGE_PREFIX = "_judge_"


def parse_template(template: str, **nodes: Any) -> Any:
    """Parses the statement or expression `template`, and substitutes each of `nodes` for the name that is its key."""

    class Substitution(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:
            return nodes.get(node.id, node)

    statement = Substitution().visit(ast.parse(template).body[0])
    return statement.value if isinstance(statement, ast.Expr) else statement


def _call_judge(name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> ast.expr:
    return ast.Call(ast.Name(JUDGE_PREFIX + name, ast.Load()), arguments, keywords)


def _read_unittest_assertion(name: str, call: ast.Call) -> ast.expr | None:
    arguments = call.args
    if any(isinstance(argument, ast.Starred) for argument in arguments):
        return None
    if name in _OPERATORS and len(arguments) >= 2:
        return ast.Compare(arguments[0], [_OPERATORS[name]()], [arguments[1]])
    templates = {"True": "x", "False": "not x", "IsNone": "x is None", "IsNotNone": "x is not None"}
    if name in templates and arguments:
        return parse_template(templates[name], x=arguments[0])  # type: ignore[no-any-return]
    if name in ("IsInstance", "NotIsInstance") and len(arguments) >= 2:
        template = "isinstance(x, y)" if name == "IsInstance" else "not isinstance(x, y)"
        return parse_template(template, x=arguments[0], y=arguments[1])  # type: ignore[no-any-return]
    if name in _CASE_METHODS and len(arguments) >= 2:
        keywords = [keyword for keyword in call.keywords if keyword.arg != "msg"]
        return _call_judge("case", [ast.Constant(f"assert{name}"), *arguments[: _CASE_METHODS[name]]], keywords)
    return None


def read_assertion(statement: ast.stmt, scope: Scope, has_autospec: bool) -> ast.expr | None:
    """Returns the condition that `statement` asserts, without its message."""
    if isinstance(statement, ast.Assert):
        return statement.test
    call = statement.value if isinstance(statement, ast.Expr) else None
    if not isinstance(call, ast.Call) or not (name := get_called_name(call)).startswith("assert"):
        return None
    receiver = getattr(call.func, "value", None)
    if isinstance(receiver, ast.Name) and receiver.id == "self":
        return _read_unittest_assertion(name.removeprefix("assert"), call)
    # An autospecced mock matches positional arguments with keyword arguments, and the judge's mock does not.
    if receiver and name in _MOCK_METHODS and not has_autospec:
        calls = parse_template("[(call.args, call.kwargs) for call in x.call_args_list]", x=receiver)
        return _call_judge("mock", [ast.Constant(name), calls, *call.args], call.keywords)
    if (scope.resolve_name(call.func) or "").startswith("numpy.testing."):
        return _call_judge("numpy", [ast.Constant(name), *call.args], call.keywords)
    return None


def expand_assertion(test: ast.expr, names: Iterator[str]) -> list[ast.stmt]:
    """One assertion for each operand of `and`, and a loop for `all`. `names` gives unused variable names."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return [statement for operand in test.values for statement in expand_assertion(operand, names)]
    is_all = isinstance(test, ast.Call) and isinstance(test.func, ast.Name) and test.func.id == "all"
    loop = _read_loop(test.args[0]) if is_all and len(test.args) == 1 else None  # type: ignore[attr-defined]
    if loop is None:
        return [ast.copy_location(ast.Assert(test, None), test)]
    target, iterable, element = loop
    # Comprehension variables are local, but loop variables leak into the function, so rename them.
    renamed = {node.id: next(names) for node in ast.walk(target) if isinstance(node, ast.Name)}
    for node in (*ast.walk(target), *ast.walk(element)):
        if isinstance(node, ast.Name):
            node.id = renamed.get(node.id, node.id)
    return [ast.copy_location(ast.For(target, iterable, expand_assertion(element, names), []), test)]


def _read_loop(node: ast.expr) -> tuple[ast.expr, ast.expr, ast.expr] | None:
    if isinstance(node, ast.GeneratorExp | ast.ListComp) and len(node.generators) == 1:
        loop = node.generators[0]
        has_lambda = any(isinstance(part, ast.Lambda) for part in ast.walk(node.elt))
        return None if loop.ifs or loop.is_async or has_lambda else (loop.target, loop.iter, node.elt)
    if isinstance(node, ast.Call) and get_called_name(node) == "map" and len(node.args) == 2:
        function = node.args[0]
        if isinstance(function, ast.Lambda) and len(function.args.args) == 1:
            return ast.Name(function.args.args[0].arg, ast.Store()), node.args[1], function.body
    return None


def take_message_assertion(item: ast.withitem, scope: Scope, names: Iterator[str]) -> ast.expr | None:
    """Removes the pattern from a `raises` or `warns` call in `item`, and returns the condition that matches it."""
    call = item.context_expr
    if not isinstance(call, ast.Call) or not isinstance(item.optional_vars, ast.Name | None):
        return None
    name = scope.resolve_name(call.func) or get_called_name(call)
    templates = {
        "pytest.raises": "[_observer.get_message(x.value)]",
        "pytest.warns": "[f'{warning.message}' for warning in x]",
        "assertRaisesRegex": "[f'{x.exception}']",
        "assertWarnsRegex": "[f'{warning.message}' for warning in x.warnings]",
    }
    patterns = [keyword.value for keyword in call.keywords if keyword.arg == "match"] or call.args[1:2]
    if not patterns or name in ("assertRaises", "assertWarns"):
        # The statement after the block runs only if the expected exception or warning was raised.
        is_expectation = name in ("pytest.raises", "pytest.warns", "assertRaises", "assertWarns")
        return ast.copy_location(parse_template("_observer.is_reached()"), call) if is_expectation else None
    if name not in templates or len(call.args) != (1 if name.startswith("pytest") else 2):
        return None
    call.args, call.keywords = call.args[:1], [keyword for keyword in call.keywords if keyword.arg != "match"]
    if isinstance(call.func, ast.Attribute):
        call.func.attr = call.func.attr.removesuffix("Regex")
    item.optional_vars = item.optional_vars or ast.Name(next(names), ast.Store())
    messages = parse_template(templates[name], x=ast.Name(item.optional_vars.id, ast.Load()))
    return ast.copy_location(_call_judge("search", [patterns[0], messages], []), call)
