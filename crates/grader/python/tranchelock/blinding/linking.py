"""Copies definitions from other test-side files into a test module, since the analysis reads one module at a time."""

from __future__ import annotations

import ast
import re
import tokenize
from collections import defaultdict
from collections.abc import Collection, Iterator
from copy import copy, deepcopy
from functools import cache
from pathlib import PurePosixPath

from .analysis import is_possible_helper, read_imports
from .flow import can_suppress, list_blocks
from .normalization import catches_assertions
from .scopes import Function, Scope, find_local_names, list_bound_names, list_functions, walk_scope

TEST_FILE_NAME = re.compile(r"test_.*|.*_test\.py|tests?\.py")
# Paths of the test-side files, which the work cannot modify.
_TEST_SIDE_PATH = re.compile(r"(.*/)?(tests/.*|test_[^/]*|[^/]*_test\.py|conftest\.py)|test(ing)?/.*")


def read_source(path: str) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (OSError, SyntaxError, UnicodeError):
        return "\0"


class Module:
    def __init__(self, path: str, tree: ast.Module) -> None:
        self.path, self.tree = path, tree
        # The statements that bind each global name. An import is split into one statement per name.
        self.bindings: dict[str, list[ast.stmt]] = defaultdict(list)
        self._add_bindings(tree.body)
        for node in ast.walk(tree):
            for name in node.names if isinstance(node, ast.Global) else ():
                self.bindings[name].append(ast.Global([name]))

    def _add_bindings(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            for node in walk_scope([statement]):
                definition = statement
                if isinstance(node, ast.alias) and isinstance(statement, ast.Import | ast.ImportFrom):
                    definition = copy(statement)
                    definition.names = [node]
                for name in list_bound_names(node):
                    self.bindings[name].append(definition)

    def find_definition(self, name: str) -> ast.stmt | None:
        """Returns the statement that binds `name`, or `None` unless exactly one statement can bind it."""
        statements = self.bindings.get(name, [])
        return statements[0] if len(statements) == 1 and "*" not in self.bindings else None

    def add_statements(self, statements: list[ast.stmt]) -> None:
        """Inserts `statements` after the module's last import."""
        body = self.tree.body
        ends = (index + 1 for index, node in enumerate(body) if isinstance(node, ast.Import | ast.ImportFrom))
        index = max(ends, default=int(ast.get_docstring(self.tree) is not None))
        body[index:index] = statements
        self._add_bindings(statements)

    def import_globals(self, node: ast.AST, origin: Module, origin_name: str | None) -> bool:
        """Binds the global names in `node` to their values in `origin`. Returns `False` if that is not possible."""
        statements = []
        for name in sorted({part.id for part in ast.walk(node) if isinstance(part, ast.Name)} - find_local_names(node)):
            options = _list_equivalent_statements(name, origin, origin_name)
            existing = {ast.unparse(statement) for statement in self.bindings.get(name, ())}
            if options is None or not existing.issubset(options):
                return False
            # A builtin needs no statement, unless `import *` can replace it.
            if "*" in self.bindings and not options:
                return False
            statements += ast.parse(options[0]).body if options and not existing else []
        self.add_statements(statements)
        return True


def _list_equivalent_statements(name: str, origin: Module, origin_name: str | None) -> list[str] | None:
    """Returns the statements that bind `name` as `origin` does, most informative first. Empty for a builtin."""
    if name not in origin.bindings:
        return None if name.startswith("__") or "*" in origin.bindings else []
    definition = origin.find_definition(name)
    if definition is None:
        return None
    # If `origin` is a test module, blinding prunes its constants, so they cannot be imported from it.
    is_pruned = isinstance(definition, ast.Assign | ast.AnnAssign) and TEST_FILE_NAME.fullmatch(
        PurePosixPath(origin.path).name
    )
    options = [f"from {origin_name} import {name}"] if origin_name and not is_pruned else []
    match definition:
        case ast.Import() | ast.ImportFrom(level=0) | ast.Assign(targets=[ast.Name()], value=ast.Constant()):
            options.insert(0, ast.unparse(definition))
    return options or None


@cache
def load_module(path: str) -> Module | None:
    """Parses the module at `path`. Returns `None` unless it is a valid test-side file."""
    try:
        return Module(path, ast.parse(read_source(path))) if _TEST_SIDE_PATH.fullmatch(path) else None
    except (SyntaxError, ValueError):
        return None


def list_conftests(path: str) -> list[Module]:
    """Returns the `conftest.py` modules that apply to `path`, nearest first."""
    modules = (load_module(str(directory / "conftest.py")) for directory in PurePosixPath(path).parents)
    return [module for module in modules if module]


def _find_module(name: str, importer_path: str) -> Module | None:
    relative_path, level = name.lstrip(".").replace(".", "/"), len(name) - len(name.lstrip("."))
    directories = list(PurePosixPath(importer_path).parents)
    modules = [
        module
        for directory in (directories[level - 1 : level] if level else directories)
        for path in (f"{directory / relative_path}.py", str(directory / relative_path / "__init__.py"))
        if (module := load_module(path))
    ]
    # With several matches, the imported module depends on `sys.path`.
    return modules[0] if len(modules) == 1 else None


def _list_call_statements(block: list[ast.stmt], scope: Scope) -> Iterator[ast.Call]:
    """Yields the call statements in `block`, except those whose `AssertionError` may be caught."""
    for statement in block:
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            yield statement.value
        is_caught = catches_assertions(statement) or (
            isinstance(statement, ast.With) and can_suppress(statement, scope)
        )
        if not is_caught and not isinstance(statement, Function | ast.ClassDef):
            for inner_block in list_blocks(statement):
                yield from _list_call_statements(inner_block, scope)


def copy_helpers(module: Module, project_modules: Collection[str]) -> dict[Function, str]:
    """Copies the imported helpers into `module` and redirects its calls. Returns each copy's source path."""
    copies: dict[str, Function | None] = {}
    paths: dict[Function, str] = {}

    def copy_helper(dotted_name: str) -> Function | None:
        prefix, _, name = dotted_name.rpartition(".")
        origin_name = prefix if prefix.strip(".") else f"{prefix}."
        origin = None if dotted_name.startswith("project.") else _find_module(origin_name, module.path)
        function = origin and origin.find_definition(name)
        if not origin or not isinstance(function, ast.FunctionDef) or not is_possible_helper(function):
            return None
        function = deepcopy(function)
        function.name, function.returns = f"{name}_copy{len(copies)}", None
        for parameter in (node for node in ast.walk(function.args) if isinstance(node, ast.arg)):
            parameter.annotation = None
        if not module.import_globals(function, origin, origin_name):
            return None
        module.add_statements([function])
        paths[function] = origin.path
        pending.append(function)
        return function

    pending = [
        node for _, node in list_functions(module.tree) if node.name.startswith("test") or is_possible_helper(node)
    ]
    scope = read_imports(module.tree, project_modules)
    while pending:
        caller = pending.pop()
        # Copying a helper adds its imports to `module`, so `scope` must be rebuilt.
        scope = read_imports(module.tree, project_modules) if caller in paths else scope
        for call in _list_call_statements(caller.body, scope):
            if not (dotted_name := scope.resolve_name(call.func)):
                continue
            root_name = ast.unparse(call.func).partition(".")[0]
            if module.find_definition(root_name) and root_name not in find_local_names(caller):
                if dotted_name not in copies:
                    copies[dotted_name] = copy_helper(dotted_name)
                if helper := copies[dotted_name]:
                    call.func = ast.Name(helper.name, ast.Load())
    return paths
