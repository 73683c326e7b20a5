"""Turns each routine into two: the blinded one, and the judge's, which computes only the expected values.

An observation's key is its site's number, then the indexes of the rows and the numbers of the helper calls that lead to
it. Both versions compute the same keys.
"""

from __future__ import annotations

import ast
from itertools import count

from .analysis import Analysis, Routine, is_transparent
from .flow import can_exit, can_suppress, get_called_name, list_blocks
from .forms import JUDGE_PREFIX, parse_template
from .normalization import catches_assertions
from .scopes import Function, Scope
from .sites import Site, SiteBuilder
from .tables import Table

# The elements of an observation key that follow the site number.
Context = list[ast.expr]


def _build_name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _build_key(number: int, context: Context) -> ast.expr:
    return ast.Tuple([ast.Constant(number), *context], ast.Load())


def _build_call(function: ast.expr, *arguments: ast.expr) -> ast.stmt:
    return ast.Expr(ast.Call(function, list(arguments), []))


def _call_observer(name: str, *arguments: ast.expr) -> ast.stmt:
    return _build_call(ast.Attribute(_build_name("_observer"), name, ast.Load()), *arguments)


class Rewriter:
    def __init__(self, analysis: Analysis, first_number: int) -> None:
        self._analysis, self._numbers = analysis, count(first_number)
        # Maps each site number to the site, its function and its line.
        self.sites: dict[int, tuple[Site, Function, int]] = {}
        # The statements whose assertions, if any, the judge does not check. Keyed like `sites`.
        self.unjudged_statements: dict[int, tuple[ast.stmt, Function, int]] = {}
        # The routines with an assertion, blinded or not.
        self.asserting_routines: set[Routine] = set()

    def allocate_number(self) -> int:
        return next(self._numbers)

    def get_judge_name(self, routine: Routine) -> str:
        return f"_expect_{routine.class_name or ''}_{routine.node.name}".replace("::", "_")

    def rewrite_routine(self, routine: Routine) -> ast.stmt:
        """Blinds `routine` in place, and returns the judge's version of it."""
        self._routine, function, scope = routine, routine.node, routine.scope
        context: Context = []
        parameters, loops = [], []
        if function.name in self._analysis.helpers:
            context.append(ast.Starred(_build_name("_context"), ast.Load()))
            parameters = ["_context", *self._list_constant_parameters(routine)]
            _add_keyword_parameter(function, "_context", ast.Tuple([], ast.Load()))
        for mark, table in routine.parameter_tables.items():
            mark.keywords = []
            if self._is_countable(table):
                index_name = f"_row{self.allocate_number()}"
                loops.append(self._build_judge_loop(table, scope, index_name))
                context.append(_build_name(index_name))
                _add_keyword_parameter(function, index_name, None)
                column_count = ast.Constant(None if isinstance(table.target, ast.Name) else len(table.list_names()))
                columns = ast.Constant(",".join([*table.list_names(), index_name]))
                mark.args = [columns, parse_template("_observer.number_rows(x, y)", x=mark.args[1], y=column_count)]
        body = self._rewrite_block(function.body, scope, context)
        if loops:
            # Passing the cells as parameters keeps one row's assignments from affecting the next row.
            names = [
                name
                for table in routine.parameter_tables.values()
                for name in table.list_names()
                if scope.variables[name].is_constant
            ]
            run_row: ast.FunctionDef = parse_template(f"def _run_row({', '.join(names)}): pass")
            run_row.body, body = body, [run_row, _build_call(_build_name("_run_row"), *map(_build_name, names))]
        for loop in loops:
            loop.body, body = body, [loop]
        judged: ast.FunctionDef = parse_template(f"def {self.get_judge_name(routine)}({', '.join(parameters)}): pass")
        # A table of parameters can contain `pytest.raises(…)`.
        decorators = ast.Expr(ast.Tuple(function.decorator_list, ast.Load()))
        first_line = min(node.lineno for node in (function, *function.decorator_list))
        judged.body = [self._skip_statement(decorators, first_line), *body]
        return judged

    def _list_constant_parameters(self, helper: Routine) -> list[str]:
        signature = helper.node.args
        names = (parameter.arg for parameter in signature.posonlyargs + signature.args + signature.kwonlyargs)
        return [name for name in names if (variable := helper.scope.variables.get(name)) and variable.is_constant]

    def _is_countable(self, table: Table) -> bool:
        return table.rows is not None or table.source.scope.is_constant(table.source.node)

    def _build_judge_loop(self, table: Table, scope: Scope, index_name: str) -> ast.For:
        index = ast.Name(index_name, ast.Store())
        if table.rows is None:
            return ast.For(
                ast.Tuple([index, table.target], ast.Store()),
                parse_template("_enumerate(x)", x=table.source.node),
                [],
                [],
            )
        names = [name for name in table.list_names() if scope.variables[name].is_constant]
        target = ast.Tuple([index, *(ast.Name(name, ast.Store()) for name in names)], ast.Store())
        rows: list[ast.expr] = [
            ast.Tuple([ast.Constant(number), *(row[name].node for name in names)], ast.Load())
            for number, row in table.rows
        ]
        return ast.For(target, ast.List(rows, ast.Load()), [], [])

    def _rewrite_block(self, block: list[ast.stmt], scope: Scope, context: Context) -> list[ast.stmt]:
        """Blinds `block` in place. Returns the judge's version, with only the statements that always run."""
        judged: list[ast.stmt] = [ast.Pass()]
        is_certain = True
        for index, statement in enumerate(block):
            line = getattr(statement, "lineno", self._routine.node.lineno)
            if isinstance(statement, ast.With | ast.AsyncWith):
                judged.append(self._skip_statement(ast.With(statement.items, []), line))
            may_exit = not isinstance(statement, ast.Assert) and can_exit(statement)
            block[index], statements = self._rewrite_statement(statement, scope, context)
            is_loop = isinstance(statement, ast.For)
            is_judged = statements and is_certain and not (may_exit and is_loop)
            judged += statements if is_judged else [self._skip_statement(block[index], line)]
            # `break` and `continue` in a loop do not skip the statements after that loop.
            is_certain &= not (may_exit and (not is_loop or statement.orelse or can_exit(statement, ())))  # type: ignore[attr-defined]
        return judged

    def _skip_statement(self, blinded: ast.stmt, line: int) -> ast.stmt:
        """Registers `blinded` as unjudged, and returns the `_skip` call that replaces it in the judge's program."""
        number = self.allocate_number()
        self.unjudged_statements[number] = (blinded, self._routine.node, line)
        return _build_call(_build_name("_skip"), ast.Constant(number))

    def _rewrite_statement(
        self, statement: ast.stmt, scope: Scope, context: Context
    ) -> tuple[ast.stmt, list[ast.stmt]]:
        if isinstance(statement, ast.Assert):
            return self._rewrite_assertion(statement, scope, context)
        if helper := self._analysis.find_called_helper(statement):
            return statement, self._rewrite_helper_call(helper, statement.value, context)  # type: ignore[attr-defined]
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            return statement, copy_constant_assignment(statement, scope)
        if get_called_name(getattr(statement, "value", statement)).startswith("assert"):
            self.asserting_routines.add(self._routine)
        if catches_assertions(statement) or (isinstance(statement, ast.With) and can_suppress(statement, scope)):
            self._restore_judge_calls(statement)
            return statement, []
        table = self._analysis.loops.get(statement)
        if isinstance(statement, ast.For) and table and self._is_countable(table):
            index_name = f"_row{self.allocate_number()}"
            loop = self._build_judge_loop(table, scope, index_name)
            loop.body = self._rewrite_block(statement.body, scope, [*context, _build_name(index_name)])
            statement.target = ast.Tuple([ast.Name(index_name, ast.Store()), statement.target], ast.Store())
            statement.iter = parse_template("_observer.number_items(x)", x=statement.iter)
            return statement, [loop]
        blocks = [self._rewrite_block(block, scope, context) for block in list_blocks(statement)]
        if isinstance(statement, ast.If) and scope.is_constant(statement.test):
            return statement, [ast.If(statement.test, blocks[0], blocks[1] if statement.orelse else [])]
        return statement, [inner for block in blocks for inner in block] if is_transparent(statement, scope) else []

    def _restore_judge_calls(self, root: ast.stmt) -> None:
        """Replaces the judge calls in the unblinded statement `root` with an evaluation of their arguments."""
        for node in ast.walk(root):
            if isinstance(node, ast.Assert) and get_called_name(node.test).startswith(JUDGE_PREFIX):
                node.test = _evaluate_arguments(node.test)

    def _rewrite_assertion(
        self, statement: ast.Assert, scope: Scope, context: Context
    ) -> tuple[ast.stmt, list[ast.stmt]]:
        self.asserting_routines.add(self._routine)
        site = SiteBuilder(scope).build_site(statement.test)
        if site is None:
            self._restore_judge_calls(statement)
            return statement, []
        number = self.allocate_number()
        self.sites[number] = (site, self._routine.node, statement.lineno)
        key = _build_key(number, context)
        expectation = _build_call(_build_name("_expect"), key, *site.constants)
        if site.matcher:
            return _call_observer("observe_choice", key, site.operand, site.matcher), [expectation]
        return _call_observer("observe", key, site.operand), [expectation]

    def _rewrite_helper_call(self, helper: Routine, call: ast.Call, context: Context) -> list[ast.stmt]:
        self.asserting_routines.add(self._routine)
        arguments, key = self._analysis.bind_arguments(helper, call) or {}, _build_key(self.allocate_number(), context)
        call.keywords.append(ast.keyword("_context", key))
        constants = (arguments.get(name, ast.Constant(None)) for name in self._list_constant_parameters(helper))
        return [_build_call(_build_name(self.get_judge_name(helper)), key, *constants)]


def _evaluate_arguments(call: ast.expr) -> ast.expr:
    assert isinstance(call, ast.Call)
    return ast.List([*call.args, *(keyword.value for keyword in call.keywords)], ast.Load())


def _add_keyword_parameter(
    function: ast.FunctionDef | ast.AsyncFunctionDef, name: str, default: ast.expr | None
) -> None:
    function.args.kwonlyargs.append(ast.arg(name))
    function.args.kw_defaults.append(default)


def copy_constant_assignment(statement: ast.stmt, scope: Scope) -> list[ast.stmt]:
    """Returns the judge's version of `statement` if it assigns to a constant, or else an empty list."""
    target = statement.targets[0] if isinstance(statement, ast.Assign) else getattr(statement, "target", None)
    value, variable = getattr(statement, "value", None), scope.variables.get(getattr(target, "id", ""))
    is_constant = isinstance(statement, ast.Assign | ast.AnnAssign) and variable and variable.is_constant
    return [ast.Assign([target], value)] if is_constant and target and value else []
