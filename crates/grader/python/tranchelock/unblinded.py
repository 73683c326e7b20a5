"""Finds the assertions of a test that only the native run checks."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator
from contextlib import suppress

from .blinding.flow import get_called_name
from .blinding.linking import list_conftests
from .blinding.scopes import Function, list_bound_names, list_classes, walk_scope
from .blinding.sites import Level
from .expectations import BlindedSuite, Test

# A test file's path, and a line number in it.
Location = tuple[str, int]

# The normalizer adds an assertion after a `with` block whose manager is one of these calls.
_NORMALIZED_MANAGERS = frozenset({"raises", "warns", "assertRaises", "assertWarns"})
_ASSERTING_CALLEE = re.compile(
    r"_observer\.observe(_choice)?|((pytest|self)\.)?(fail|raises|warns|deprecated_call)|check\.\w+|assert\w+|.*match_lines?"
)
_LIFECYCLE_FUNCTION = re.compile(r"(async)?(setup|teardown)(_?(class|method|function|module))?", re.IGNORECASE)


def _list_assertions(root: ast.AST, helper_names: Container[str]) -> Iterator[ast.AST]:
    """Yields the assertions in `root`, and its uses of `helper_names`."""
    managers = {node.context_expr for node in ast.walk(root) if isinstance(node, ast.withitem)}
    normalized = {
        node for node in managers if isinstance(node, ast.Call) and get_called_name(node) in _NORMALIZED_MANAGERS
    }
    excluded = {part for node in normalized if not node.keywords for part in (node, node.func)}
    for node in ast.walk(root):
        match node:
            case _ if node in excluded:
                is_assertion = False
            case ast.Assert():
                is_assertion = True
            case ast.Raise():
                is_assertion = "AssertionError" in ast.unparse(node)
            # `excinfo.match(pattern)`, whose result is unused.
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr="match"))):
                is_assertion = True
            case ast.Call(func=callee):
                is_assertion = get_called_name(node) in helper_names or bool(
                    _ASSERTING_CALLEE.fullmatch(ast.unparse(callee))
                )
            case ast.Attribute(attr=name):
                is_assertion = name.startswith("assert")
            case ast.Name(id=name, ctx=ast.Load()):
                is_assertion = name in helper_names
            case _:
                is_assertion = False
        if is_assertion:
            yield node


def _list_conditional_raises(statement: ast.stmt) -> Iterator[ast.AST]:
    """Yields each `raise` in the `if` statement `statement`. Outside a nested function, it fails the test."""
    if isinstance(statement, ast.If):
        yield from (node for node in walk_scope([statement]) if isinstance(node, ast.Raise))


def _list_definitions(tree: ast.Module) -> Iterator[tuple[str, str, ast.stmt]]:
    """Yields the module's functions, methods, classes and assignments, each with its class's name and its own."""
    for owner, body in [("", tree.body), *((name, node.body) for name, node in list_classes(tree).items())]:
        for node in body:
            if isinstance(node, Function | ast.ClassDef):
                yield owner, node.name, node
            elif isinstance(node, ast.Assign) and not owner:
                yield from ((owner, name, node) for target in node.targets for name in list_bound_names(target))


class UnblindedAssertionFinder:
    def __init__(self, suite: BlindedSuite) -> None:
        self._suite = suite
        test_paths = suite.sources.keys() & suite.files.keys()
        trees = {conftest.path: conftest.tree for path in test_paths for conftest in list_conftests(path)}
        for path, source in suite.sources.items():
            with suppress(SyntaxError, ValueError, RecursionError):
                trees[path] = ast.parse(source)
        classes = (item for tree in trees.values() for item in list_classes(tree).items())
        self._base_names = {
            name: [ast.unparse(base).rpartition(".")[2] for base in node.bases] for name, node in classes
        }
        # The test-side definitions that assert, directly or through another one: path, class name, name and node.
        self._helpers: list[tuple[str, str, str, ast.stmt]] = []
        self._helper_names: set[str] = set()
        pending = {(path, *definition) for path, tree in trees.items() for definition in _list_definitions(tree)}
        while found := {item for item in pending if any(_list_assertions(item[3], self._helper_names))}:
            pending -= found
            self._helpers += found
            self._helper_names.update(name for _, _, name, _ in found)

    def list_locations(self, test_id: str, test: Test) -> Iterator[Location]:
        """Yields the locations of the unblinded assertions of `test`."""
        suite = self._suite
        for number in test.skipped_numbers:
            if number in suite.sites:
                yield suite.sites[number][1]
                continue
            statement, location = suite.unjudged_statements[number]
            for node in (*_list_assertions(statement, self._helper_names), *_list_conditional_raises(statement)):
                yield self._locate_node(node, location)
        yield from (
            suite.sites[key[0]][1] for key, choice in suite.choices.items() if choice[1] == 1 and key in test.constants
        )
        for site, location in (suite.sites[number] for number in {key[0] for key in test.constants}):
            if site.level is Level.UNPROTECTED or any(_list_assertions(site.operand, self._helper_names)):
                yield location
        yield from self._list_fixture_locations(test_id, test)

    def _locate_node(self, node: ast.AST, statement_location: Location) -> Location:
        match node:
            # The key of an observation starts with the number of its site.
            case ast.Call(
                func=ast.Attribute(value=ast.Name(id="_observer")),
                args=[ast.Tuple(elts=[ast.Constant(value=int(number)), *_]), *_],
            ):
                return self._suite.sites[number][1]
        return statement_location[0], max(statement_location[1], getattr(node, "lineno", 0))

    def _list_fixture_locations(self, test_id: str, test: Test) -> Iterator[Location]:
        """Yields the location of each asserting fixture, set-up or tear-down function that runs for `test`."""
        test_path, _, name = test_id.partition("::")
        owners = [name.rpartition("::")[0]]
        for owner in owners:
            owners += (base for base in self._base_names.get(owner, ()) if base not in owners)
        for path, owner, name, node in self._helpers:
            decorators = " ".join(map(ast.unparse, getattr(node, "decorator_list", ())))
            is_in_scope = (
                owner in owners
                if owner
                else path == test_path
                or (path.endswith("conftest.py") and test_path.startswith(path.removesuffix("conftest.py")))
            )
            is_automatic = "autouse=True" in decorators or bool(_LIFECYCLE_FUNCTION.fullmatch(name))
            if (is_in_scope and is_automatic) or ("fixture" in decorators and name in test.blinded.fixture_names):
                yield path, node.lineno
