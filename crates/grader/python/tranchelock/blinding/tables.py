"""Tables of test cases, as far as their rows and cells can be read from the source."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from .flow import get_called_name
from .scopes import Expression, Function, Scope

# Marks that only configure a test. Any other mark can skip or deselect its row.
_CONFIGURING_MARKS = ("filterwarnings", "usefixtures", "timeout")
# A row is an expression, or the cells that `zip`, `items` or `pytest.param` put together.
Row = Expression | tuple[Expression, ...]


@dataclass
class Table:
    """A `for` loop or a `parametrize` mark."""

    target: ast.expr
    source: Expression
    # The index and variable bindings of each row that cannot be skipped. `None` if the table is computed.
    rows: list[tuple[int, dict[str, Expression]]] | None = None
    # The variable bindings of every row, including those in `marked_indexes`.
    all_rows: list[dict[str, Expression]] = field(default_factory=list)
    # The indexes of the rows that have a mark that may skip them.
    marked_indexes: set[int] = field(default_factory=set)
    # The nodes that form the table's structure. They are preserved when its cells are pruned.
    containers: list[ast.AST] = field(default_factory=list)

    def list_names(self) -> list[str]:
        return [node.id for node in ast.walk(self.target) if isinstance(node, ast.Name)]

    def resolve_rows(self) -> None:
        rows = self._list_rows(self.source)
        bindings = [self._bind_row(self.target, row) for row in rows or ()]
        if rows is None or None in bindings:
            self.containers.clear()
            return
        certain = (index for index in range(len(rows)) if index not in self.marked_indexes)
        self.rows = [(index, bindings[index] or {}) for index in certain]
        self.all_rows = [binding or {} for binding in bindings]

    def _resolve_alias(self, expression: Expression) -> Expression:
        """Resolves `expression` to its assigned value, if it is a name that is assigned once and never mutated."""
        node, scope = expression
        variable = scope.find_variable(node.id) if isinstance(node, ast.Name) else None
        if not variable or not variable.is_tracked() or variable.escaping_keys or variable.dependencies:
            return expression
        if len(variable.values) != 1 or isinstance(variable.values[0].node, ast.Name):
            return expression
        self.containers.append(node)
        return variable.values[0]

    def _list_elements(self, expression: Expression) -> list[Expression] | None:
        node, scope = self._resolve_alias(expression)
        if not isinstance(node, ast.List | ast.Tuple) or any(isinstance(item, ast.Starred) for item in node.elts):
            return None
        self.containers.append(node)
        return [Expression(item, scope) for item in node.elts]

    def _list_rows(self, expression: Expression) -> list[Row] | None:
        node, scope = expression
        if not isinstance(node, ast.Call):
            elements = self._list_elements(expression)
            return None if elements is None else [self._unwrap_row(index, row) for index, row in enumerate(elements)]
        if scope.resolve_name(node.func) == "builtins.zip":
            columns = [self._list_elements(Expression(argument, scope)) for argument in node.args]
            self.containers.append(node)
            return None if None in columns else list(zip(*filter(None, columns), strict=False))
        if isinstance(node.func, ast.Attribute) and node.func.attr == "items":
            mapping, scope = self._resolve_alias(Expression(node.func.value, scope))
            if isinstance(mapping, ast.Dict) and all(isinstance(key, ast.Constant) for key in mapping.keys):
                self.containers += [node, node.func, mapping]
                pairs = zip(filter(None, mapping.keys), mapping.values, strict=True)
                # As in the dictionary, a repeated key keeps its first position and its last value.
                unique = {
                    ast.literal_eval(key): (Expression(key, scope), Expression(value, scope)) for key, value in pairs
                }
                return list(unique.values())
        return None

    def _unwrap_row(self, index: int, row: Expression) -> Row:
        node, scope = row
        if not isinstance(node, ast.Call) or scope.resolve_name(node.func) != "pytest.param":
            return row
        self.containers.append(node)
        node.keywords = [keyword for keyword in node.keywords if keyword.arg != "id"]
        marks = (mark for keyword in node.keywords for mark in getattr(keyword.value, "elts", [keyword.value]))
        if not all(get_called_name(mark) in _CONFIGURING_MARKS for mark in marks):
            self.marked_indexes.add(index)
        cells = tuple(Expression(argument, scope) for argument in node.args)
        return cells[0] if isinstance(self.target, ast.Name) and len(cells) == 1 else cells

    def _bind_row(self, target: ast.expr, row: Row) -> dict[str, Expression] | None:
        if isinstance(target, ast.Name):
            return {target.id: row} if isinstance(row, Expression) else None
        cells = self._list_elements(row) if isinstance(row, Expression) else row
        if cells is None or not isinstance(target, ast.Tuple | ast.List) or len(cells) != len(target.elts):
            return None
        bindings = [self._bind_row(part, cell) for part, cell in zip(target.elts, cells, strict=True)]
        return None if None in bindings else {name: cell for part in bindings for name, cell in (part or {}).items()}


def find_parameter_tables(function: Function, module: Scope) -> dict[ast.Call, Table]:
    """Returns the tables of the `parametrize` marks on `function`, except indirect ones."""
    tables = {}
    for mark in function.decorator_list:
        if not isinstance(mark, ast.Call) or module.resolve_name(mark.func) != "pytest.mark.parametrize":
            continue
        if len(mark.args) != 2 or any(keyword.arg != "ids" for keyword in mark.keywords):
            continue
        try:
            argument_names = ast.literal_eval(mark.args[0])
        except ValueError:
            continue
        names = (
            [name.strip() for name in argument_names.split(",") if name.strip()]
            if isinstance(argument_names, str)
            else argument_names
        )
        targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in names]
        is_single = isinstance(argument_names, str) and "," not in argument_names
        tables[mark] = Table(
            targets[0] if is_single else ast.Tuple(targets, ast.Store()), Expression(mark.args[1], module)
        )
    return tables
