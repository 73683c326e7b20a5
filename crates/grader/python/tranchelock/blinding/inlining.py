"""Inlines constant fixtures, constant attributes of `self` and inline snapshots, so that the analysis tracks them."""

from __future__ import annotations

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from copy import deepcopy

from .analysis import read_imports
from .forms import parse_template
from .linking import Module
from .scopes import Function, Scope, find_local_names, list_bound_names, list_classes, walk_scope

_RECEIVERS = ("self", "cls")
_PER_TEST_SETUP = ("setUp", "asyncSetUp", "setup_method")
_PER_CLASS_SETUP = ("setUpClass", "setup_class")


def _replace_nodes(root: ast.AST, replace: Callable[[ast.AST], ast.AST]) -> None:
    class Substitution(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return replace(self.generic_visit(node))

    Substitution().visit(root)


def _uses_any_name(value: ast.expr, names: Collection[str]) -> bool:
    return any(isinstance(node, ast.Name) and node.id in names for node in ast.walk(value))


def _list_references(tree: ast.AST) -> set[str]:
    return {
        node.id if isinstance(node, ast.Name) else node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Name | ast.Attribute)
    }


def _can_assign(function: Function, value: ast.expr, references: Collection[str]) -> bool:
    """Whether `function` is a test that only pytest calls, and none of its variables shadows a name in `value`."""
    is_test = function.name.startswith("test") and function.name not in references
    return is_test and not _uses_any_name(value, find_local_names(function))


def _prepend_assignment(function: Function, name: str, value: ast.expr) -> None:
    function.body.insert(ast.get_docstring(function) is not None, parse_template(f"{name} = x", x=deepcopy(value)))


def unwrap_snapshots(tree: ast.Module, scope: Scope) -> None:
    """Replaces `snapshot(x)` of inline-snapshot with `x`."""

    def unwrap_snapshot(node: ast.AST) -> ast.AST:
        match node:
            case ast.Call(func=function, args=[value]) if scope.resolve_name(function) == "inline_snapshot.snapshot":
                return value
        return node

    if any(name.startswith("inline_snapshot") for name in scope.imports.values()):
        _replace_nodes(tree, unwrap_snapshot)


def _list_requests(tree: ast.AST, skipped: Collection[ast.AST] = ()) -> Iterator[str]:
    """Yields the names through which `tree` can request or override a fixture: parameters, and names in strings."""
    for node in ast.walk(tree):
        if isinstance(node, ast.arg) and node not in skipped:
            yield node.arg
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from map(str.strip, node.value.split(","))


def _find_fixture_value(origin: Module, name: str, scope: Scope) -> ast.expr | None:
    """Returns the constant value of the function-scoped fixture `name` in `origin`, or `None`."""
    match origin.find_definition(name):
        case ast.FunctionDef(decorator_list=[decorator], body=[*_, ast.Return(value=ast.expr() as value)]) as fixture:
            is_plain = ast.unparse(decorator).removesuffix("()") in ("pytest.fixture", "fixture")
            only_returns = len(fixture.body) == 1 + (ast.get_docstring(fixture) is not None) and not ast.unparse(
                fixture.args
            )
            return value if is_plain and only_returns and scope.is_constant(value) else None
    return None


def inline_fixtures(
    module: Module, conftests: list[Module], tests: Collection[Function], project_modules: Collection[str]
) -> set[str]:
    """Replaces each parameter that is a constant fixture with a local variable. Returns the names of those fixtures."""
    origins, values = [module, *conftests], {}
    for name in {parameter.arg for test in tests for parameter in test.args.args}:
        origin = next((origin for origin in origins if name in origin.bindings or "*" in origin.bindings), None)
        if origin and (value := _find_fixture_value(origin, name, read_imports(origin.tree, project_modules))):
            values[name] = (origin, value)
    if not values:
        return set()
    # Exclude fixtures that another fixture requests, or that a class or a `parametrize` mark overrides.
    parameters = {parameter for test in tests for parameter in test.args.args}
    excluded_names = {name for origin in origins for name in _list_requests(origin.tree, parameters)}
    classes = list_classes(module.tree).values()
    excluded_names |= {name for owner in classes for node in owner.body for name in list_bound_names(node)}
    derived_tests = {node for owner in classes if owner.bases for node in owner.body}
    references = _list_references(module.tree)
    inlined_names = set()
    for test in tests:
        # A decorator other than a mark can inject arguments.
        has_only_marks = all(".mark." in ast.unparse(decorator) for decorator in test.decorator_list)
        if test in derived_tests or test.args.defaults or not has_only_marks:
            continue
        # A fixture that the test requests but never reads may configure a plugin, so it is not inlined.
        used_names = {node.id for node in ast.walk(test) if isinstance(node, ast.Name)}
        for parameter in list(test.args.args):
            if (name := parameter.arg) not in values or name in excluded_names or name not in used_names:
                continue
            origin, value = values[name]
            if _can_assign(test, value, references) and (
                origin is module or module.import_globals(value, origin, None)
            ):
                _prepend_assignment(test, name, value)
                test.args.args.remove(parameter)
                inlined_names.add(name)
    return inlined_names


def remove_fixtures(tree: ast.Module, names: set[str], users: Collection[ast.Module]) -> None:
    """Removes the constant fixtures in `names` that no module in `users` requests."""
    # `getfixturevalue` can request a fixture by a computed name.
    if not names or any("getfixturevalue" in _list_references(user) for user in users):
        return
    unused_names = names.difference(*map(_list_requests, users))
    tree.body = [node for node in tree.body if not (isinstance(node, Function) and node.name in unused_names)]


def inline_attributes(module: Module, conftests: list[Module], scope: Scope, exported_names: Collection[str]) -> None:
    """Replaces each constant attribute of `self` with a variable, in classes that no other code can access."""
    classes = list_classes(module.tree)
    nodes = (node for origin in (module, *conftests) for node in ast.walk(origin.tree))
    # A fixture can access the attributes through `request.cls` or `request.instance`.
    if not classes or any(isinstance(node, ast.Attribute) and node.attr in ("cls", "instance") for node in nodes):
        return
    references = _list_references(module.tree)
    for qualified_name, owner in classes.items():
        is_unittest = [re.fullmatch(r"unittest\.\w*TestCase", scope.resolve_name(base) or "") for base in owner.bases]
        is_test_class = all(is_unittest) and bool(is_unittest or owner.name.startswith("Test"))
        if is_test_class and owner.name not in references and owner.name not in exported_names:
            prefix = f"_self_{qualified_name.replace('::', '_')}_"
            assignments = _inline_class_attributes(owner, prefix, scope, references)
            index = module.tree.body.index(classes[qualified_name.partition("::")[0]])
            module.tree.body[index:index] = assignments


def _find_attribute_uses(owner: ast.ClassDef) -> dict[str, dict[ast.Attribute, Function]]:
    """Maps each attribute of `self` in `owner` to its uses and their methods. Empty if `self` escapes."""
    uses: dict[str, dict[ast.Attribute, Function]] = defaultdict(dict)
    ambiguous_names = set()
    for method in (node for node in owner.body if isinstance(node, Function)):
        nodes = list(ast.walk(method))
        receivers = {node for node in nodes if isinstance(node, ast.Name) and node.id in _RECEIVERS}
        attributes = [node for node in nodes if isinstance(node, ast.Attribute) and node.value in receivers]
        if len(attributes) < len(receivers) or any(node.attr.endswith("__") for node in attributes):
            return {}
        # A class nested in `method` binds a different `self`.
        if sum(isinstance(node, ast.arg) and node.arg in _RECEIVERS for node in nodes) != 1:
            ambiguous_names |= {node.attr for node in attributes}
        for node in attributes:
            uses[node.attr][node] = method
    return {name: nodes for name, nodes in uses.items() if name not in ambiguous_names}


def _inline_class_attributes(
    owner: ast.ClassDef, prefix: str, scope: Scope, references: Collection[str]
) -> list[ast.stmt]:
    """Inlines the constant attributes of `owner`. Returns the assignments to insert at module level."""
    uses, shared = _find_attribute_uses(owner), []
    replacements: dict[ast.AST, ast.AST] = {}
    setups = [
        node for node in owner.body if isinstance(node, Function) and node.name in (*_PER_TEST_SETUP, *_PER_CLASS_SETUP)
    ]
    class_names = Counter(name for node in walk_scope(owner.body) for name in list_bound_names(node))
    class_loads = {node.id for node in ast.walk(owner) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    for parent in (owner, *setups) if uses else ():
        local_names = class_names if parent is owner else find_local_names(parent)
        for statement in list(parent.body):
            match statement:
                case (
                    ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value)
                ):
                    name = getattr(target, "id" if parent is owner else "attr", "")
                case _:
                    continue
            loads = {node: method for node, method in uses.get(name, {}).items() if node is not target}
            # The class body reads class variables by bare name, so those cannot be inlined.
            is_own = name not in class_loads if parent is owner else target in uses.get(name, ())
            is_rebound = class_names[name] > (parent is owner) or any(
                not isinstance(node.ctx, ast.Load) for node in loads
            )
            if not loads or not is_own or is_rebound:
                continue
            if not scope.is_constant(value) or _uses_any_name(value, local_names):
                continue
            methods = set(loads.values())
            if parent.name not in _PER_TEST_SETUP or isinstance(value, ast.Constant):
                shared.append(parse_template(f"{prefix}{name} = x", x=value))
            elif all(_can_assign(method, value, references) for method in methods):
                for method in methods:
                    _prepend_assignment(method, prefix + name, value)
            else:
                continue
            parent.body[parent.body.index(statement)] = ast.Pass()
            replacements |= {node: ast.Name(prefix + name, ast.Load()) for node in loads}
    if replacements:
        _replace_nodes(owner, lambda node: replacements.get(node, node))
    return shared
