"""Variables of a test module, and which expressions are constants: independent of the work under test."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .purity import PURE_BUILTINS, PURE_METHODS, READ_METHODS, is_pure_name, returns_mutable

Function = ast.FunctionDef | ast.AsyncFunctionDef
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_OPERATIONS = (
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Starred, ast.Slice, ast.Subscript, ast.JoinedStr),
    *(ast.FormattedValue, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
)
# The key of a use that is not a subscript with a literal index.
WHOLE = object()


class Expression(NamedTuple):
    node: ast.expr
    scope: Scope


@dataclass(eq=False)
class Variable:
    """A name in one scope."""

    # The expressions that can be assigned to the variable.
    values: list[Expression] = field(default_factory=list)
    # Other expressions that its value depends on: conditions around its assignments, and computed tables.
    dependencies: list[Expression] = field(default_factory=list)
    binding_count: int = 0
    # The number of bindings that `values` and `dependencies` account for.
    known_binding_count: int = 0
    # The subscript keys, or `WHOLE`, through which the value escapes to code that could mutate it.
    escaping_keys: set[object] = field(default_factory=set)
    # Whether the variable's value is an element of a computed table.
    is_computed: bool = False
    # Whether the test itself mutates the variable's value.
    is_modified: bool = False
    # Whether the test consumes the variable as an iterator, with `next`, `list` or `tuple`.
    is_consumed: bool = False
    is_constant: bool = True

    def is_tracked(self) -> bool:
        return self.binding_count == self.known_binding_count


@dataclass(eq=False)
class Scope:
    """A module, or one of its functions or methods together with all that is nested in it."""

    parent: Scope | None = None
    variables: dict[str, Variable] = field(default_factory=dict)
    # Module scope only: the dotted name of each import. Imports of the work have the prefix `project.`.
    imports: dict[str, str] = field(default_factory=dict)
    has_star_import: bool = False
    # Module scope only: the function-level imports that were hoisted into `imports`.
    local_imports: set[ast.alias] = field(default_factory=set)

    def find_variable(self, name: str) -> Variable | None:
        return self.variables.get(name) or (self.parent.variables.get(name) if self.parent else None)

    def resolve_name(self, node: ast.expr) -> str | None:
        """Returns the dotted name of the import that `node` refers to, `builtins.NAME`, or `None`."""
        if isinstance(node, ast.Attribute):
            base = self.resolve_name(node.value)
            return base and f"{base}.{node.attr}"
        module = self.parent or self
        if not isinstance(node, ast.Name) or self.find_variable(node.id):
            return None
        if node.id in module.imports:
            return module.imports[node.id]
        return f"builtins.{node.id}" if node.id in PURE_BUILTINS and not module.has_star_import else None

    def is_pure_call(self, call: ast.Call) -> bool:
        """Whether `call` neither mutates nor retains its receiver and arguments."""
        name = self.resolve_name(call.func)
        if name:
            return name.startswith("builtins.") or is_pure_name(name)
        return isinstance(call.func, ast.Attribute) and call.func.attr in PURE_METHODS | READ_METHODS

    def is_type_test(self, node: ast.AST | None) -> bool:
        """Whether `node` is an `isinstance` call with builtin types."""
        if (
            not isinstance(node, ast.Call)
            or self.resolve_name(node.func) != "builtins.isinstance"
            or len(node.args) != 2
        ):
            return False
        types = (part for part in ast.walk(node.args[1]) if isinstance(part, ast.Name | ast.Attribute))
        return all((self.resolve_name(part) or "").startswith("builtins.") for part in types)

    def is_constant(self, node: ast.expr, bound: frozenset[str] = frozenset()) -> bool:
        """Whether `node` is independent of the work. `bound` has the variables of the enclosing comprehensions."""
        if isinstance(node, ast.Constant):
            return True
        if isinstance(node, ast.Name):
            return node.id in bound or self._is_constant_name(node, WHOLE)
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name) and node.value.id not in bound:
            return self._is_constant_name(node.value, get_key(node)) and self.is_constant(node.slice, bound)
        if isinstance(node, ast.Attribute):
            name = self.resolve_name(node)
            return is_pure_name(name) if name else self.is_constant(node.value, bound)
        if isinstance(node, ast.Call):
            return self._is_constant_call(node, bound)
        if isinstance(node, COMPREHENSIONS):
            targets = (name for loop in node.generators for name in ast.walk(loop.target))
            bound |= {name.id for name in targets if isinstance(name, ast.Name)}
            parts = [part for loop in node.generators for part in (loop.iter, *loop.ifs)]
            return all(self.is_constant(part, bound) for part in (*parts, *list_operands(node)))
        return isinstance(node, _OPERATIONS) and all(self.is_constant(part, bound) for part in list_operands(node))

    def _is_constant_name(self, node: ast.Name, key: object) -> bool:
        variable = self.find_variable(node.id)
        if not variable:
            return node.id == "__file__" or is_pure_name(self.resolve_name(node) or "")
        escapes = variable.escaping_keys if key is WHOLE else variable.escaping_keys & {WHOLE, key}
        return variable.is_constant and (not escapes or is_immutable_variable(variable, set()))

    def _is_constant_call(self, call: ast.Call, bound: frozenset[str]) -> bool:
        name, arguments = self.resolve_name(call.func), [*call.args, *(keyword.value for keyword in call.keywords)]
        if name == "builtins.sorted" and len(arguments) == 1 and _is_glob(listing := arguments[0]):
            return all(self.is_constant(part, bound) for part in list_call_inputs(listing)) and self._is_test_file_path(
                listing
            )
        if self.is_type_test(call):
            return self.is_constant(call.args[0], bound)
        if not self.is_pure_call(call):
            return False
        is_read = name == "builtins.open" or (not name and getattr(call.func, "attr", "") in READ_METHODS)
        inputs = arguments if name else list_call_inputs(call)
        return all(self.is_constant(part, bound) for part in inputs) and (not is_read or self._is_test_file_path(call))

    def _is_test_file_path(self, node: ast.expr, visited: frozenset[Variable] = frozenset()) -> bool:
        """Whether the path `node` is relative to the test directory, and so is not an output file of the work."""
        for part in ast.walk(node):
            if isinstance(part, ast.Constant) and str(part.value).startswith("tests/"):
                return True
            if not isinstance(part, ast.Name):
                continue
            variable = self.find_variable(part.id)
            if variable is None or variable in visited:
                if part.id == "__file__":
                    return True
                continue
            sources = variable.values + variable.dependencies
            if any(scope._is_test_file_path(source, visited | {variable}) for source, scope in sources):
                return True
        return False


def _is_glob(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("glob", "rglob", "iterdir")


def list_call_inputs(call: ast.expr) -> list[ast.expr]:
    """Returns the receiver and arguments of the method call `call`."""
    assert isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)
    return [call.func.value, *call.args, *(keyword.value for keyword in call.keywords)]


def list_operands(node: ast.AST) -> list[ast.expr]:
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def list_bound_names(node: ast.AST) -> list[str]:
    """Returns the names that `node` itself binds, excluding those bound by its children."""
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.arg):
        return [node.arg]
    if isinstance(node, ast.alias):
        return [(node.asname or node.name).partition(".")[0]]
    return list(filter(None, (getattr(node, "name", None), getattr(node, "rest", None))))


def find_local_names(root: ast.AST) -> set[str]:
    return {name for node in ast.walk(root) for name in list_bound_names(node)}


def walk_scope(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """Like `ast.walk`, but it does not enter functions and classes."""
    pending: list[ast.AST] = list(body)
    while pending:
        yield (node := pending.pop())
        pending += () if isinstance(node, Function | ast.ClassDef | ast.Lambda) else ast.iter_child_nodes(node)


def list_classes(parent: ast.Module | ast.ClassDef, prefix: str = "") -> dict[str, ast.ClassDef]:
    """Maps each class under `parent` by its name in test ids: `TestA` or `TestA::TestB`."""
    classes: dict[str, ast.ClassDef] = {}
    for node in parent.body:
        if isinstance(node, ast.ClassDef):
            classes |= {prefix + node.name: node, **list_classes(node, f"{prefix}{node.name}::")}
    return classes


def list_functions(tree: ast.Module) -> Iterator[tuple[str | None, Function]]:
    """Yields the functions and methods of `tree`, each with its class name or `None`."""
    for name, body in [(None, tree.body), *((name, owner.body) for name, owner in list_classes(tree).items())]:
        yield from ((name, node) for node in body if isinstance(node, Function))


def get_key(node: ast.AST | None) -> object:
    is_literal = isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant)
    return node.slice.value if is_literal else WHOLE  # type: ignore[union-attr]


def is_immutable_variable(variable: Variable, visited: set[Variable]) -> bool:
    if variable in visited:
        return True
    visited.add(variable)
    # Ranges and directory listings yield immutable elements: numbers and paths.
    tables = [node for node, _ in variable.dependencies] if variable.is_computed else []
    has_scalar_rows = all(ast.unparse(table).startswith("range(") or "glob(" in ast.unparse(table) for table in tables)
    return has_scalar_rows and all(_is_immutable(node, scope, visited) for node, scope in variable.values)


def _is_immutable(node: ast.expr, scope: Scope, visited: set[Variable]) -> bool:
    if isinstance(node, (ast.List, ast.Set, ast.Dict, *COMPREHENSIONS)):
        return False
    if isinstance(node, ast.Name):
        variable = scope.find_variable(node.id)
        return not variable or is_immutable_variable(variable, visited)
    if isinstance(node, ast.Call):
        return not returns_mutable(scope.resolve_name(node.func) or getattr(node.func, "attr", ""))
    return isinstance(node, ast.JoinedStr) or all(_is_immutable(part, scope, visited) for part in list_operands(node))
