"""Splits one assertion into the value that the work supplies, and the predicate that the judge applies to it."""

from __future__ import annotations

import ast
import builtins
from dataclasses import dataclass, field
from enum import IntEnum

from .flow import get_called_name
from .forms import JUDGE_PREFIX, parse_template
from .scopes import Scope, list_call_inputs

_SYMBOLS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.In: "in",
    ast.NotIn: "not in",
}
_PREDICATE_FUNCTIONS = frozenset(
    ["math.isclose", "cmath.isclose", "re.match", "re.search", "re.fullmatch", "numpy.allclose", "numpy.array_equal"]
)
_PREDICATE_METHODS = frozenset({"startswith", "endswith", "issubset", "issuperset", "isdisjoint"})


class Level(IntEnum):
    UNPROTECTED = 0
    WEAK = 1
    PROTECTED = 2


@dataclass
class Site:
    # The one expression that the blinded test evaluates.
    operand: ast.expr
    # A Python expression with the free variables `value`, `constant0`, `constant1` and so on.
    predicate: str
    # The site's maximum protection level, reached if the work cannot read `constants`.
    level: Level
    constants: list[ast.expr] = field(default_factory=list)
    # For a choice among decoys: a lambda that builds the work's object from `constants` and compares the value with it.
    matcher: ast.expr | None = None
    # For a choice: maps the index of each constant that is a member name to the key of its pool of decoys.
    name_owners: dict[int, str] = field(default_factory=dict)
    # Whether the assertion may be deferred to the native run, where the work's class implements the operator.
    defers_to_class: bool = False
    # Whether the assertion is negated. An instance of the work's class always satisfies it, regardless of its views.
    is_negative: bool = False
    # Whether the predicate tests `constant0` for membership in `value`.
    is_containment: bool = False
    # Whether `constants` are the lower and upper bounds of `value`.
    is_interval: bool = False
    is_library_call: bool = False
    # The constants that are tolerances or options rather than expected values.
    options: list[ast.expr] = field(default_factory=list)


def _is_singleton(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and (node.value is None or isinstance(node.value, bool))


class SiteBuilder:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._constants: list[ast.expr] = []
        self._operand: ast.expr | None = None
        self._name_owners: dict[int, str] = {}

    def build_site(self, test: ast.expr) -> Site | None:
        """Returns the site for the condition `test`, or `None` if the assertion cannot be blinded."""
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            inner = self.build_site(test.operand)
            if inner is None or inner.matcher:
                return self._observe_truth(test, Level.UNPROTECTED)
            inner.predicate, inner.level = f"not ({inner.predicate})", min(inner.level, Level.WEAK)
            inner.is_negative = True
            return inner
        if isinstance(test, ast.Compare):
            return self._split_comparison(test)
        if isinstance(test, ast.Call) and (site := self._split_call(test)):
            return site
        if get_called_name(test).startswith(JUDGE_PREFIX):
            return None
        # `assert False` marks a line that must not be reached.
        return None if self._scope.is_constant(test) else self._observe_truth(test, Level.WEAK)

    def _observe_truth(self, test: ast.expr, level: Level) -> Site:
        return Site(parse_template("True if x else False", x=test), "value is True", level)

    def _add_constant(self, node: ast.expr) -> str:
        self._constants.append(node)
        return f"constant{len(self._constants) - 1}"

    def _render_argument(self, node: ast.expr, operand: ast.expr) -> str:
        if isinstance(node, ast.Starred):
            return f"*{self._render_argument(node.value, operand)}"
        return "value" if node is operand else self._add_constant(node)

    def _find_operand(self, parts: list[ast.expr]) -> ast.expr | None:
        """Returns the only non-constant element of `parts`, or `None`."""
        variable_parts = [part for part in parts if not self._scope.is_constant(part)]
        return (
            variable_parts[0] if len(variable_parts) == 1 and not isinstance(variable_parts[0], ast.Starred) else None
        )

    def _split_call(self, call: ast.Call) -> Site | None:
        name, function = get_called_name(call), self._scope.resolve_name(call.func)
        is_method = not function and name in _PREDICATE_METHODS and isinstance(call.func, ast.Attribute)
        if not is_method and function not in _PREDICATE_FUNCTIONS and not name.startswith(JUDGE_PREFIX):
            return None
        inputs = list_call_inputs(call) if is_method else [*call.args, *(keyword.value for keyword in call.keywords)]
        if (operand := self._find_operand(inputs)) is None:
            return None
        if is_method:
            callee = f"{self._render_argument(inputs[0], operand)}.{name}"
        else:
            callee = f"{JUDGE_PREFIX}import({function!r})" if function else name
        arguments = [self._render_argument(argument, operand) for argument in call.args]
        arguments += [
            f"{item.arg}={self._render_argument(item.value, operand)}"
            if item.arg
            else f"**{self._render_argument(item.value, operand)}"
            for item in call.keywords
        ]
        has_method = name.startswith(JUDGE_PREFIX) and name != f"{JUDGE_PREFIX}search"
        method = getattr(call.args[0], "value", "") if has_method else ""
        if method:
            # The assertion method's name is not an expected value, so it is inlined in the predicate.
            arguments[0], self._constants[0] = repr(method), ast.Constant(None)
        is_negative = name == "isdisjoint" or str(method).startswith("assertNot")
        # An empty `operand` satisfies these subset tests.
        is_part = is_method and (operand is inputs[0]) == (name == "issubset")
        is_weak = is_negative or is_part or method == "assert_array_less"
        options = [] if name == f"{JUDGE_PREFIX}mock" else inputs[3 if method else 2 :]
        is_iterated = method == "assertCountEqual" or (name.startswith("is") and is_method and operand is not inputs[0])
        return Site(
            parse_template("_observer.list_contents(x)", x=operand) if is_iterated else operand,
            f"{callee}({', '.join(arguments)})",
            Level.WEAK if is_weak else Level.PROTECTED,
            self._constants,
            is_negative=is_negative,
            is_library_call=not is_method,
            options=options,
        )

    def _split_comparison(self, test: ast.Compare) -> Site | None:
        parts, first_operator = [test.left, *test.comparators], type(test.ops[0])
        operand = self._find_operand(parts)
        if operand is None and all(map(self._scope.is_constant, parts)):
            operand = next((part for part in parts if any(isinstance(node, ast.Name) for node in ast.walk(part))), None)
        if operand is None:
            return self._split_choice(test) or self._observe_comparison(test)
        if first_operator in (ast.Is, ast.IsNot) and len(parts) == 2:
            return self._split_identity(operand, parts[operand is parts[0]], first_operator is ast.IsNot)
        if not all(type(operator) in _SYMBOLS for operator in test.ops):
            return self._observe_comparison(test)

        inner = self._find_difference_operand(operand)
        texts = [
            self._render_difference(part, inner) if part is operand and inner else self._render_argument(part, operand)
            for part in parts
        ]
        predicate = texts[0] + "".join(
            f" {_SYMBOLS[type(op)]} {text}" for op, text in zip(test.ops, texts[1:], strict=True)
        )
        is_container = first_operator in (ast.In, ast.NotIn) and operand is parts[-1]
        is_search = first_operator is ast.In and is_container
        variable = self._scope.find_variable(operand.id) if isinstance(operand, ast.Name) else None
        # `in` consumes an iterator up to the match, so its remaining items depend on the expected value.
        if is_search and variable and variable.is_consumed:
            return None
        is_exact = first_operator is ast.Eq or is_search or len(parts) > 2
        is_exact |= inner is not None and first_operator in (ast.Lt, ast.LtE)
        defers = first_operator is not ast.Eq and self._is_instance(operand)
        level = Level.UNPROTECTED if defers else Level.PROTECTED if is_exact else Level.WEAK
        options = [part for part in parts if part is not operand] if inner else []
        reader = "list_searched_items" if is_search else "list_contents"
        operand = parse_template(f"_observer.{reader}(x)", x=operand) if is_container else inner or operand
        return Site(
            operand,
            predicate,
            level,
            self._constants,
            defers_to_class=defers,
            is_negative=first_operator in (ast.NotEq, ast.NotIn),
            is_containment=is_container and len(parts) == 2,
            is_interval=len(parts) > 2 and first_operator is not ast.Eq,
            options=options,
        )

    def _observe_comparison(self, test: ast.Compare) -> Site:
        """Records only the truth value of `test`, whose operands both come from the work or include a class."""
        is_class = any(isinstance(part, ast.Name) and hasattr(builtins, part.id) for part in test.comparators)
        return self._observe_truth(test, Level.WEAK if is_class else Level.UNPROTECTED)

    def _split_identity(self, operand: ast.expr, expected: ast.expr, is_negated: bool) -> Site:
        if _is_singleton(expected):
            operand = parse_template("_observer.get_singleton(x)", x=operand)
        predicate = f"{JUDGE_PREFIX}{'is_not' if is_negated else 'is'}(value, {self._add_constant(expected)})"
        return Site(operand, predicate, Level.WEAK, self._constants)

    def _find_difference_operand(self, node: ast.expr) -> ast.expr | None:
        """Returns `x` if `node` is `abs(x - CONSTANT)`."""
        if isinstance(node, ast.Call) and get_called_name(node) == "abs" and len(node.args) == 1:
            difference = node.args[0]
            if isinstance(difference, ast.BinOp) and isinstance(difference.op, ast.Sub):
                return self._find_operand([difference.left, difference.right])
        return None

    def _render_difference(self, node: ast.expr, operand: ast.expr) -> str:
        difference = node.args[0]  # type: ignore[attr-defined]
        left, right = self._render_argument(difference.left, operand), self._render_argument(difference.right, operand)
        return f"abs({left} - {right})"

    def _is_project_class(self, node: ast.expr) -> bool:
        """Whether `node` is an imported name in CapWords, or a member of one."""
        name = self._scope.resolve_name(node)
        if name is None and isinstance(node, ast.Name) and not self._scope.find_variable(node.id):
            name = node.id
        if name is None and isinstance(node, ast.Attribute):
            return self._is_project_class(node.value)
        return any(part[:1].isupper() for part in (name or "").split("."))

    def _is_instance(self, node: ast.expr) -> bool:
        variable = self._scope.find_variable(node.id) if isinstance(node, ast.Name) else None
        values = [value for value, _ in variable.values] if variable else [node]
        return bool(values) and all(
            isinstance(value, ast.Call) and get_called_name(value)[:1].isupper() for value in values
        )

    def _split_choice(self, test: ast.Compare) -> Site | None:
        if len(test.ops) != 1 or not isinstance(test.ops[0], ast.Eq | ast.Is):
            return None
        symbol = "==" if isinstance(test.ops[0], ast.Eq) else "is"
        for operand, expected, template in (
            (test.left, test.comparators[0], f"value {symbol} {{}}"),
            (test.comparators[0], test.left, f"{{}} {symbol} value"),
        ):
            self._constants, self._name_owners = [], {}
            if (text := self._render_construction(expected)) is not None:
                parameters = ["value", *(f"constant{index}" for index in range(len(self._constants)))]
                matcher = parse_template(f"lambda {', '.join(parameters)}: {template.format(text)}")
                # Each called function has its own decoy pool, since only its results must be distinct.
                owners = {index: f"{owner} {get_called_name(operand)}" for index, owner in self._name_owners.items()}
                return Site(operand, "", Level.WEAK, self._constants, matcher, owners)
        return None

    def _render_construction(self, node: ast.expr) -> str | None:
        """Renders `node`, a construction of the work's classes from constants, with a parameter per constant."""
        if isinstance(node, ast.Starred):
            inner = self._render_construction(node.value)
            return inner and f"*{inner}"
        if self._scope.is_constant(node):
            return self._add_constant(node)
        if isinstance(node, ast.Name | ast.Attribute):
            name = node.id if isinstance(node, ast.Name) else node.attr
            if not self._is_project_class(node) or not name.isupper():
                return None
            owner = ast.unparse(node.value) if isinstance(node, ast.Attribute) else ""
            self._name_owners[len(self._constants)] = owner
            parameter = self._add_constant(ast.Constant(name))
            return f"_observer.get_member({owner or 'globals()'}, {parameter})"
        if isinstance(node, ast.Call) and self._is_project_class(node.func):
            prefixes = [""] * len(node.args) + [f"{keyword.arg}=" if keyword.arg else "**" for keyword in node.keywords]
            parts, template = (
                [*node.args, *(keyword.value for keyword in node.keywords)],
                f"{ast.unparse(node.func)}(%s)",
            )
        elif isinstance(node, ast.List | ast.Tuple | ast.Set):
            parts, prefixes = node.elts, [""] * len(node.elts)
            template = {ast.List: "[%s]", ast.Tuple: "(%s,)", ast.Set: "{%s}"}[type(node)]
        elif isinstance(node, ast.Dict) and all(isinstance(key, ast.Constant) for key in node.keys):
            parts, prefixes, template = node.values, [f"{ast.unparse(key)}: " for key in node.keys if key], "{%s}"
        else:
            return None
        texts = [self._render_construction(part) for part in parts]
        return None if None in texts else template % ", ".join(f"{a}{b}" for a, b in zip(prefixes, texts, strict=True))
