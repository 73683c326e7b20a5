"""Blinds one test module."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate
from types import CodeType

from .analysis import Analysis, Routine, read_imports
from .flow import get_called_name
from .inlining import inline_attributes, inline_fixtures, remove_fixtures, unwrap_snapshots
from .linking import Module, copy_helpers, list_conftests, read_source
from .normalization import Normalizer, restore_builtins
from .pruning import remove_unused_constants
from .rewriting import Rewriter, copy_constant_assignment
from .scopes import Function, list_classes, list_functions
from .sites import Site

# Fixtures that find their expected values by the test's name and parameters.
_NAME_DEPENDENT = re.compile(r"snapshot|regression|approval")
_MAY_SKIP = re.compile(r"skip|xfail|expectedFailure", re.IGNORECASE)
_USES_FRAME = re.compile(r"\b(locals|globals|vars)\(\)|\b(eval|exec)\(|getfixturevalue|callspec")


@dataclass
class BlindedTest:
    """A test function, by its name in the original module: `test_a` or `TestB::test_a`."""

    name: str
    blinded_name: str
    # The name of the function in `judge_program` that computes this test's expected values.
    judge_name: str
    has_assertions: bool
    has_marked_rows: bool
    # Its parameters, and the arguments of its `usefixtures` marks.
    fixture_names: set[str]


@dataclass
class BlindedModule:
    source: str
    tests: list[BlindedTest]
    # Maps each site number to the site and its path and line.
    sites: dict[int, tuple[Site, tuple[str, int]]]
    # The statements that the judge does not check, keyed like `sites`.
    unjudged_statements: dict[int, tuple[ast.stmt, tuple[str, int]]]
    next_number: int
    # Defines the judge's functions, given `imports`, `_enumerate`, `_expect` and `_skip` as globals.
    judge_program: CodeType
    imports: dict[str, str]
    inlined_fixtures: set[str]


def blind_module(
    path: str,
    source: str,
    selected_names: Collection[str] | None,
    project_modules: Collection[str],
    exported_names: Collection[str],
    first_number: int,
    has_reference: bool,
    has_autospec: bool,
) -> BlindedModule:
    """Blinds the module `source`. If `selected_names` is `None`, selects every test that cannot be skipped."""
    tree = ast.parse(source)
    # If the task is to replace a builtin, the reference fails the blinded run, which exempts those tests.
    if has_reference:
        restore_builtins(tree)
    tests = _find_tests(tree, selected_names)
    _remove_other_tests(tree, set(tests.values()), source, exported_names)
    module, conftests, scope = Module(path, tree), list_conftests(path), read_imports(tree, project_modules)
    own_tests = {node for node in tests.values() if node.name not in exported_names}
    inlined_fixtures = inline_fixtures(module, conftests, own_tests, project_modules)
    remove_fixtures(tree, inlined_fixtures.difference(exported_names), [tree])
    inline_attributes(module, conftests, scope, exported_names)
    unwrap_snapshots(tree, scope)
    helper_paths = copy_helpers(module, project_modules)
    source = "\n".join([source, *map(ast.unparse, helper_paths)])
    has_autospec |= any("spec" in read_source(helper_path) for helper_path in helper_paths.values())

    functions = [node for _, node in list_functions(tree)]
    normalizer = Normalizer(read_imports(tree, project_modules), {node.name for node in functions}, has_autospec)
    raising_functions = _find_raising_functions(tree, functions, source)
    for function in functions:
        if function not in raising_functions:
            normalizer.normalize_function(function)

    analysis = Analysis(tree, project_modules, exported_names, raising_functions)
    rewriter = Rewriter(analysis, first_number)
    # A constant whose evaluation raises stays undefined, so only the tests that use it are not judged.
    constants = [new for statement in tree.body for new in copy_constant_assignment(statement, analysis.scope)]
    ignore_errors = [ast.ExceptHandler(ast.Name("Exception", ast.Load()), None, [ast.Pass()])]
    program: list[ast.stmt] = [ast.Try([statement], ignore_errors, [], []) for statement in constants]
    program += map(rewriter.rewrite_routine, analysis.routines)
    judge_program = compile(_set_locations(ast.Module(program, [])), path, "exec", dont_inherit=True)
    used_names = {node.id for statement in program for node in ast.walk(statement) if isinstance(node, ast.Name)}
    imports = {
        name: target
        for name, target in analysis.scope.imports.items()
        if name in used_names and not analysis.scope.find_variable(name)
    }
    if not _USES_FRAME.search(source):
        remove_unused_constants(analysis)

    routines = {routine.node: routine for routine in analysis.routines}
    judge_names = {node: rewriter.get_judge_name(routine) for node, routine in routines.items()}
    _rename_tests(tree, set(tests.values()), exported_names)
    blinded_tests = [
        BlindedTest(
            name,
            "::".join([*name.split("::")[:-1], node.name]),
            judge_names[node],
            routines[node] in rewriter.asserting_routines,
            _has_marked_rows(routines[node]),
            _list_fixture_names(node),
        )
        for name, node in tests.items()
    ]
    futures = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    others = [node for node in tree.body[ast.get_docstring(tree) is not None :] if node not in futures]
    tree.body = [*futures, *ast.parse("from tranchelock import observer as _observer").body, *others]
    blinded_source = ast.unparse(_set_locations(tree))
    sites = {
        number: (site, (helper_paths.get(node, path), line)) for number, (site, node, line) in rewriter.sites.items()
    }
    unjudged_statements = {
        number: (statement, (helper_paths.get(node, path), line))
        for number, (statement, node, line) in rewriter.unjudged_statements.items()
    }
    return BlindedModule(
        blinded_source,
        blinded_tests,
        sites,
        unjudged_statements,
        rewriter.allocate_number(),
        judge_program,
        imports,
        inlined_fixtures,
    )


def _find_raising_functions(tree: ast.Module, functions: list[Function], source: str) -> set[Function]:
    """Returns the helpers whose `AssertionError` the work or a test may catch, and which must therefore raise."""
    candidates = [
        node
        for node in functions
        if not node.name.lower().startswith(("test", "setup", "teardown"))
        and not node.decorator_list
        and any(isinstance(part, ast.Assert) for part in ast.walk(node))
    ]
    if not candidates or "AssertionError" in source:
        return set(candidates)
    callees = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    passed = {
        getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(tree) if node not in callees
    }
    return {node for node in candidates if node.name in passed}


def _set_locations(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        if "lineno" in node._attributes:
            node.lineno = node.end_lineno = getattr(node, "lineno", 1)  # type: ignore[attr-defined]
            node.col_offset = node.end_col_offset = 0  # type: ignore[attr-defined]
    return tree


def _list_fixture_names(test: Function) -> set[str]:
    marks = (mark for mark in test.decorator_list if get_called_name(mark) == "usefixtures")
    names = {str(node.value) for mark in marks for node in ast.walk(mark) if isinstance(node, ast.Constant)}
    return names | {parameter.arg for parameter in test.args.args}


def _has_marked_rows(routine: Routine) -> bool:
    return any(table.marked_indexes for table in routine.parameter_tables.values())


def _find_tests(tree: ast.Module, selected_names: Collection[str] | None) -> dict[str, Function]:
    classes = list_classes(tree)

    def list_methods(class_name: str, depth: int = 0) -> dict[str, Function]:
        node, prefix = classes[class_name], class_name.removesuffix(classes[class_name].name)
        names = (ast.unparse(base).replace(".", "::") for base in node.bases if depth < len(classes))
        # A nested class's base is defined in the same enclosing class or at module level.
        bases = [base for name in names if (base := prefix + name) in classes or (base := name) in classes]
        inherited = {name: method for base in reversed(bases) for name, method in list_methods(base, depth + 1).items()}
        return inherited | {method.name: method for method in node.body if isinstance(method, Function)}

    def is_always_run(node: Function | ast.ClassDef) -> bool:
        decorators = " ".join(ast.unparse(getattr(mark, "func", mark)) for mark in node.decorator_list)
        bases = " ".join(map(ast.unparse, getattr(node, "bases", ())))
        is_collected = node.name.lower().startswith("test") or "TestCase" in bases
        return is_collected and "fixture" not in decorators and not _MAY_SKIP.search(decorators)

    found: dict[str, Function] = {node.name: node for node in tree.body if isinstance(node, Function)}
    for class_name in classes:
        owners = accumulate(class_name.split("::"), "{}::{}".format)
        if selected_names is not None or all(is_always_run(classes[owner]) for owner in owners):
            found |= {f"{class_name}::{name}": method for name, method in list_methods(class_name).items()}
    if selected_names is None:
        blocks = [tree.body, *(owner.body for owner in classes.values())]
        settings = (
            ast.unparse(node) for block in blocks for node in block if not isinstance(node, Function | ast.ClassDef)
        )
        may_skip = any(_MAY_SKIP.search(text) or "__test__" in text for text in settings)
        selected_names = set() if may_skip else {name for name, node in found.items() if is_always_run(node)}
    return {
        name: node
        for name, node in found.items()
        if name in selected_names and not any(_NAME_DEPENDENT.search(parameter.arg) for parameter in node.args.args)
    }


def _remove_other_tests(tree: ast.Module, tests: set[Function], source: str, exported_names: Collection[str]) -> None:
    """Removes from `tree` the tests that are not in `tests`, except those that other code references."""
    called = set(re.findall(r"(?<!def )\b(test\w*)\(", source))
    for body in (tree.body, *(owner.body for owner in list_classes(tree).values())):
        body[:] = [node for node in body if not _is_removable(node, tests, called, exported_names)] or [ast.Pass()]


def _is_removable(node: ast.stmt, tests: set[Function], called: set[str], exported_names: Collection[str]) -> bool:
    if not isinstance(node, Function) or node in tests or not node.name.startswith("test_"):
        return False
    is_fixture = any("fixture" in ast.unparse(getattr(mark, "func", mark)) for mark in node.decorator_list)
    return not is_fixture and node.name not in called and node.name not in exported_names


def _rename_tests(tree: ast.Module, tests: set[Function], exported_names: Collection[str]) -> None:
    """Renames `tests` in sort order, since a name such as `test_rejects_zero` leaks the expected result."""
    names = sorted({node.name for node in tests if node.name.startswith("test") and node.name not in exported_names})
    renamed = {name: f"test_{index:06}" for index, name in enumerate(names)}
    owners = {"self", "cls", "super", *(node.name for node in list_classes(tree).values())}
    for node in ast.walk(tree):
        field = "name" if isinstance(node, Function) else "id" if isinstance(node, ast.Name) else "attr"
        # An object from the work can have a method with the same name as a test.
        is_own = (
            not isinstance(node, ast.Attribute)
            or (get_called_name(node.value) or getattr(node.value, "id", "")) in owners
        )
        if (name := getattr(node, field, None)) in renamed and is_own:
            setattr(node, field, renamed[name])
