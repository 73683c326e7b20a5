"""Finds a test module's functions, helpers, tables and constants."""

from __future__ import annotations

import ast
import builtins
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from .aliases import is_modified, list_aliases
from .flow import can_suppress, get_called_name, list_blocks
from .forms import JUDGE_PREFIX
from .purity import is_known_import
from .scopes import (
    Expression,
    Function,
    Scope,
    Variable,
    get_key,
    is_immutable_variable,
    list_bound_names,
    list_functions,
    walk_scope,
)
from .tables import Table, find_parameter_tables

# Parent nodes that read a value without mutating or retaining it.
_READERS = (ast.Compare, ast.BinOp, ast.UnaryOp, ast.FormattedValue, ast.Assert, ast.If, ast.For, ast.comprehension)
_DISPLAYS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Starred, ast.keyword)
_DECIMAL_CONTEXT_CALLS = frozenset({"getcontext", "localcontext", "setcontext"})
_READING_CALLS = ("parametrize", "raises", "warns", "subTest")


@dataclass(eq=False)
class Routine:
    """A function of the module, or a method of one of its classes."""

    node: Function
    scope: Scope
    class_name: str | None
    parameter_tables: dict[ast.Call, Table] = field(default_factory=dict)


class Analysis:
    def __init__(
        self,
        tree: ast.Module,
        project_modules: Collection[str],
        exported_names: Collection[str],
        excluded_functions: Collection[Function],
    ) -> None:
        """`exported_names` are the module's names that other files may use."""
        self.tree, self.scope, self.exported_names = tree, read_imports(tree, project_modules), exported_names
        self.routines = [
            Routine(node, Scope(self.scope), owner)
            for owner, node in list_functions(tree)
            if node not in excluded_functions
        ]
        self.loops: dict[ast.stmt, Table] = {}
        # The expressions that define variables. Each is removed unless the blinded code needs it.
        self.definitions: list[Expression] = []
        self.parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        # Table cells that must not be pruned, although the test body does not use them.
        self.required_values: list[Expression] = []
        self._scopes: dict[ast.AST, Scope] = {routine.node: routine.scope for routine in self.routines}
        self._helper_calls: list[tuple[Routine, ast.Call, Scope]] = []
        self._guarded: list[tuple[Variable, list[ast.AST], Scope]] = []
        self._loop_guards: dict[ast.stmt, list[ast.AST]] = {}
        self._unread_values: list[Expression] = []
        self.helpers = self._find_helpers()

        self._count_bindings(tree, self.scope, {routine.node for routine in self.routines})
        self._read_block(tree.body, self.scope, [])
        for routine in self.routines:
            self._count_bindings(routine.node, routine.scope, set())
            routine.parameter_tables = find_parameter_tables(routine.node, self.scope)
        for routine in self.routines:
            self._read_block(routine.node.body, routine.scope, [])
        for name, scope in self.list_loads(tree):
            if variable := scope.find_variable(name.id):
                variable.is_modified |= is_modified(name, scope, self.parents)
                variable.is_consumed |= get_called_name(self.parents[name]) in ("next", "list", "tuple")
                variable.escaping_keys.update([get_key(self.parents[name])] if self._can_escape(name, scope) else ())
        self._resolve_tables()
        self._propagate_to_aliases()
        self._resolve_constants()

    def _find_helpers(self) -> dict[str, Routine]:
        """Returns the routines that assert and are only called by name, as a statement."""
        counts = Counter(routine.node.name for routine in self.routines)
        helpers = {
            node.name: routine
            for routine in self.routines
            if is_possible_helper(node := routine.node)
            and counts[node.name] == 1
            and node.name not in self.exported_names
        }
        for use, parent in self.parents.items() if helpers else ():
            name = getattr(use, "attr", None) or getattr(use, "id", None)
            if name not in helpers:
                continue
            is_statement = (
                isinstance(parent, ast.Call) and parent.func is use and isinstance(self.parents[parent], ast.Expr)
            )
            receiver = getattr(getattr(use, "value", None), "id", None)
            is_direct = receiver == "self" if helpers[name].class_name else isinstance(use, ast.Name)
            if not is_statement or not is_direct or self.bind_arguments(helpers[name], parent) is None:
                del helpers[name]
        return helpers

    def find_called_helper(self, statement: ast.AST) -> Routine | None:
        return self.helpers.get(get_called_name(statement.value)) if isinstance(statement, ast.Expr) else None

    def bind_arguments(self, helper: Routine, call: ast.AST) -> dict[str, ast.expr] | None:
        """Maps each parameter of `helper` to its argument in `call` or its default. `None` if `call` unpacks any."""
        assert isinstance(call, ast.Call)
        signature = helper.node.args
        names = [parameter.arg for parameter in signature.posonlyargs + signature.args]
        bound = dict(zip(reversed(names), reversed(signature.defaults), strict=False))
        bound |= {
            name.arg: value for name, value in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if value
        }
        bound |= zip(names[bool(helper.class_name) :], call.args, strict=False)
        bound |= {keyword.arg or "": keyword.value for keyword in call.keywords}
        return None if "" in bound or any(isinstance(argument, ast.Starred) for argument in call.args) else bound

    def _count_bindings(self, root: ast.AST, scope: Scope, excluded: set[Function]) -> None:
        pending = [root]
        while pending:
            node = pending.pop()
            names = [] if node is root else list_bound_names(node)
            if isinstance(node, ast.alias) and (not scope.parent or node in self.scope.local_imports):
                names = []
            elif isinstance(node, ast.Global | ast.Nonlocal):
                for name in node.names:
                    self.scope.variables.setdefault(name, Variable()).binding_count += 1
                names = list(node.names)
            for bound_name in names:
                scope.variables.setdefault(bound_name, Variable()).binding_count += 1
            decorators = getattr(node, "decorator_list", ()) if node is root else ()
            if node not in excluded:
                pending += (child for child in ast.iter_child_nodes(node) if child not in decorators)

    def _read_block(self, block: list[ast.stmt], scope: Scope, guards: list[ast.AST] | None) -> None:
        """`guards` are the conditions and loops around the block, or `None` if the work decides whether it runs."""
        for statement in block:
            targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value and len(targets) == 1:
                self._read_assignment(targets[0], Expression(statement.value, scope), guards)
            elif helper := self.find_called_helper(statement):
                call = statement.value  # type: ignore[attr-defined]
                self._helper_calls.append((helper, call, scope))
            if scope is self.scope:
                continue
            inner_guards = guards
            if isinstance(statement, ast.For) and guards is not None and not statement.orelse:
                self.loops[statement] = Table(statement.target, Expression(statement.iter, scope))
                self._loop_guards[statement] = guards
                inner_guards = [*guards, statement]
            elif isinstance(statement, ast.If):
                inner_guards = None if guards is None else [*guards, statement.test]
            elif not is_transparent(statement, scope):
                inner_guards = None
            for inner_block in list_blocks(statement):
                self._read_block(inner_block, scope, inner_guards)

    def _read_assignment(self, target: ast.AST | None, value: Expression, guards: list[ast.AST] | None) -> None:
        scope = value.scope
        if isinstance(target, ast.Attribute) and target.attr.startswith("_") and self._is_never_read(target):
            self._unread_values.append(value)
        elif isinstance(target, ast.Name) and guards is not None:
            variable = scope.variables[target.id]
            variable.values.append(value)
            variable.known_binding_count += scope is not self.scope or variable.binding_count == 1
            self._guarded.append((variable, guards, scope))

    def _is_never_read(self, target: ast.Attribute) -> bool:
        """Whether `target` is a private attribute of a test double that the module never reads."""
        is_own = isinstance(target.value, ast.Name) and target.value.id == "self"
        uses = (node for node in self.parents if isinstance(node, ast.Attribute) and node.attr == target.attr)
        owner = next((node for node in self._list_ancestors(target) if isinstance(node, ast.ClassDef)), None)
        return is_own and bool(owner and not owner.bases) and not any(isinstance(use.ctx, ast.Load) for use in uses)

    def _list_ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def list_loads(
        self, root: ast.AST, scope: Scope | None = None, skipped: Collection[ast.AST] = ()
    ) -> Iterator[tuple[ast.Name, Scope]]:
        """Yields each name that is loaded under `root`, with its scope."""
        pending = [(root, scope or self.scope)]
        while pending:
            node, scope = pending.pop()
            if isinstance(node, ast.Name):
                if isinstance(node.ctx, ast.Load):
                    yield node, scope
                continue
            inner = self._scopes.get(node, scope)
            outer_children = [*node.decorator_list, node.args] if inner is not scope else ()  # type: ignore[attr-defined]
            children = (child for child in ast.iter_child_nodes(node) if child not in skipped)
            pending += ((child, scope if child in outer_children else inner) for child in children)

    def _can_escape(self, name: ast.Name, scope: Scope) -> bool:
        node: ast.AST = name
        while isinstance(parent := self.parents[node], (*_DISPLAYS, ast.Subscript)):
            if isinstance(parent, ast.Subscript) and (parent.slice is node or not isinstance(parent.ctx, ast.Load)):
                return parent.slice is not node
            node = parent
        if isinstance(parent, ast.Attribute):
            call = self.parents[parent]
            return not (isinstance(call, ast.Call) and call.func is parent and scope.is_pure_call(call))
        if isinstance(parent, ast.Call):
            called = get_called_name(parent)
            is_reading = (
                called.startswith(("assert", JUDGE_PREFIX)) or called in _READING_CALLS or called in self.helpers
            )
            # A method that the work defines can have the same name as a pure method.
            return not is_reading and not (scope.resolve_name(parent.func) and scope.is_pure_call(parent))
        # An element of a table that is assigned to a name escapes only if that name does.
        is_element = node is not name and not isinstance(node, ast.Subscript) and isinstance(parent, ast.Assign)
        return not isinstance(parent, _READERS) and not is_element

    def _resolve_tables(self) -> None:
        fixture_inputs = {
            name
            for routine in self.routines
            if routine.node.decorator_list and not routine.node.name.startswith("test")
            for name in routine.scope.variables
        }
        for routine in self.routines:
            for table in routine.parameter_tables.values():
                self._bind_table(table, routine.scope, [])
                # A fixture can take a test's parameter by its name.
                parameters = {parameter.arg for parameter in routine.node.args.args + routine.node.args.kwonlyargs}
                for name in table.list_names():
                    if name in fixture_inputs or name in self.exported_names or name not in parameters:
                        self.required_values += [row[name] for row in table.all_rows]
        for statement, table in self.loops.items():
            self._bind_table(table, table.source.scope, self._loop_guards[statement])
        for helper, call, scope in self._helper_calls:
            for name, argument in (self.bind_arguments(helper, call) or {}).items():
                if variable := helper.scope.variables.get(name):
                    is_default = self.parents[argument] is helper.node.args
                    variable.values.append(Expression(argument, self.scope if is_default else scope))
                    variable.known_binding_count = max(variable.known_binding_count, 1)
        for variable, guards, scope in self._guarded:
            for guard in guards:
                if isinstance(guard, ast.expr):
                    variable.dependencies.append(Expression(guard, scope))
                elif isinstance(guard, ast.stmt) and self.loops[guard].rows is None:
                    variable.dependencies.append(self.loops[guard].source)

    def _bind_table(self, table: Table, scope: Scope, guards: list[ast.AST]) -> None:
        table.resolve_rows()
        is_plain = all(isinstance(node, ast.Name | ast.Tuple | ast.List | ast.Store) for node in ast.walk(table.target))
        for name in table.list_names() if is_plain else ():
            variable = scope.variables.setdefault(name, Variable(binding_count=1))
            variable.known_binding_count += 1
            variable.values += [row[name] for row in table.all_rows]
            variable.dependencies += [table.source] if table.rows is None else []
            variable.is_computed |= table.rows is None
            self._guarded.append((variable, guards, scope))

    def _list_variables(self) -> list[Variable]:
        return [variable for scope in (self.scope, *self._scopes.values()) for variable in scope.variables.values()]

    def _propagate_to_aliases(self) -> None:
        """Propagates each variable's `is_modified` and `escaping_keys` to its aliases."""
        tables: dict[Variable | None, list[Table]] = {}
        for table in self.loops.values():
            for name in table.list_names():
                tables.setdefault(table.source.scope.find_variable(name), []).append(table)
        pending = [variable for variable in self._list_variables() if variable.is_modified or variable.escaping_keys]
        while pending:
            variable = pending.pop()
            if not variable.is_modified and is_immutable_variable(variable, set()):
                continue
            # A computed table must stay constant, or the judge could check none of its rows.
            sources = [table.source for table in tables.get(variable, ()) if table.rows or variable.is_modified]
            for node, scope in variable.values + sources:
                for use in list_aliases(node):
                    alias, key = scope.find_variable(use.id), get_key(self.parents.get(use))
                    if alias and (key not in alias.escaping_keys or variable.is_modified > alias.is_modified):
                        alias.escaping_keys.add(key)
                        if not is_immutable_variable(alias, set()):
                            alias.is_modified |= variable.is_modified
                            pending.append(alias)

    def _resolve_constants(self) -> None:
        variables = self._list_variables()
        for variable in variables:
            variable.is_constant = variable.is_tracked() and not variable.is_modified
        is_changed = True
        while is_changed:
            is_changed = False
            for variable in variables:
                if variable.is_constant and not all(
                    scope.is_constant(node) for node, scope in variable.values + variable.dependencies
                ):
                    variable.is_constant, is_changed = False, True
        self.definitions = [value for variable in variables if variable.is_constant for value in variable.values]
        self.definitions += [value for value in self._unread_values if value.scope.is_constant(value.node)]


def is_transparent(statement: ast.stmt, scope: Scope) -> bool:
    """Whether the blocks of `statement` always run to completion, unless the test fails."""
    if isinstance(statement, ast.With | ast.AsyncWith):
        return not can_suppress(statement, scope)
    return isinstance(statement, ast.Try) and not statement.handlers


def is_possible_helper(node: Function) -> bool:
    """Whether the function asserts, and has a signature that `Analysis.bind_arguments` supports."""
    return (
        isinstance(node, ast.FunctionDef)
        and not node.name.startswith(("test", "setUp", "setup", "tearDown", "teardown", "__"))
        and not (node.decorator_list or node.args.vararg or node.args.kwarg)
        and any(
            isinstance(part, ast.Assert) or get_called_name(part).startswith(("assert", "raises"))
            for part in ast.walk(node)
        )
    )


def _list_imports(
    statements: Iterable[ast.AST], tree: ast.Module, project_modules: Collection[str]
) -> Iterator[tuple[ast.alias, str, str]]:
    """Yields each import in `statements`, with the name that it binds and its dotted name."""
    for node in statements:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            (name,) = list_bound_names(alias)
            if isinstance(node, ast.ImportFrom):
                dotted_name = "." * node.level + ".".join(filter(None, (node.module, alias.name)))
            else:
                dotted_name = alias.name if alias.asname else name
            is_project = dotted_name.partition(".")[0] in project_modules
            # `Decimal` arithmetic is not constant if the module accesses the decimal context.
            is_project |= dotted_name.startswith("decimal") and any(
                get_called_name(part) in _DECIMAL_CONTEXT_CALLS for part in ast.walk(tree)
            )
            yield alias, name, f"project.{dotted_name}" if is_project else dotted_name


def read_imports(tree: ast.Module, project_modules: Collection[str]) -> Scope:
    """Returns the module scope of `tree`, with its imports and no variables."""
    scope = Scope(imports={name: target for _, name, target in _list_imports(tree.body, tree, project_modules)})
    scope.has_star_import = "*" in scope.imports
    statements = (node for _, function in list_functions(tree) for node in function.body)
    for alias, name, target in _list_imports(statements, tree, project_modules):
        # A local import is hoisted to the module scope, so `name` must have no other binding there.
        is_unbound = name in scope.imports or not (
            scope.has_star_import or hasattr(builtins, name) or name in _find_global_names(tree)
        )
        if is_unbound and is_known_import(target) and scope.imports.setdefault(name, target) == target:
            scope.local_imports.add(alias)
    return scope


def _find_global_names(tree: ast.Module) -> set[str]:
    return {name for node in walk_scope(tree.body) for name in list_bound_names(node)}
