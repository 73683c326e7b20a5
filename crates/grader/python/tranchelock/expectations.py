"""A suite's blinded files, and what the blinded run must observe."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from .blinding.inlining import remove_fixtures
from .blinding.linking import TEST_FILE_NAME, read_source
from .blinding.module import BlindedModule, BlindedTest, blind_module
from .blinding.sites import Site
from .decoys import list_candidates
from .observer import Key
from .values import SCALAR_TYPES, encode, is_comparable

_EXPECTED_WORD = re.compile(
    r"expect(ed)?|golden|answers?|solutions?|results?|snap(shots?)?|want(ed)?|(std)?out(puts?)?"
)
_INPUT_WORD = re.compile(r"(std)?in(puts?)?")
_IMPORT = re.compile(r"^\s*(?:from\s+[\w.]+\s+import\s+(?:\([^)]*\)|.*)|import\s+.*)", re.MULTILINE)


class Expectation(NamedTuple):
    site: Site
    location: tuple[str, int]
    constants: tuple[Any, ...]
    # For a choice: the index of the expected candidate, and the candidate count.
    choice: tuple[int, int] | None


@dataclass
class Test:
    blinded: BlindedTest
    # The constants of each observation. A loop can produce many, so other data is stored once per site.
    constants: dict[Key, tuple[Any, ...]] = field(default_factory=dict)
    # The numbers of the statements that this test runs and the judge does not check.
    skipped_numbers: set[int] = field(default_factory=set)


class BlindedSuite:
    def __init__(self, request: dict[str, Any]) -> None:
        """Reads the private files, which are in the working directory."""
        self._request, self._next_number = request, 0
        self.sources = {path: read_source(path) for path in request["private_paths"] if path.endswith(".py")}
        self._import_lines = {path: "\n".join(_IMPORT.findall(text)) for path, text in self.sources.items()}
        self._fixtures = "\n".join(text for path, text in self.sources.items() if Path(path).name == "conftest.py")
        # A fixture can take a test's parameter by its name.
        signatures = re.findall(r"\bdef \w+(\([^)]*\))", self._fixtures)
        self._fixture_parameters = set(re.findall(r"\w+", " ".join(signatures)))
        # By path: the blinded contents that replace private files.
        self.files: dict[str, str] = {}
        # Keyed by test id without parameters.
        self.tests: dict[str, Test] = {}
        # Maps each site number to the site and its path and line.
        self.sites: dict[int, tuple[Site, tuple[str, int]]] = {}
        self.unjudged_statements: dict[int, tuple[ast.stmt, tuple[str, int]]] = {}
        self.candidates: dict[Key, list[Any]] = {}
        self.choices: dict[Key, tuple[int, int]] = {}
        self._lines: dict[str, list[str]] = {}
        self._inlined_fixtures: set[str] = set()
        self._opened_paths: set[str] | None = None
        sys.addaudithook(self._record_open)
        read_paths: set[str] = set()
        for path, source in self.sources.items():
            if path in request["units"] or TEST_FILE_NAME.fullmatch(Path(path).name):
                read_paths |= self._add_module(path, source)
        self._remove_shared_fixtures()
        blinded_code = "\n".join({**self.sources, **self.files}.values())
        self.files |= {path: "" for path in read_paths if self._contains_expected_values(path, blinded_code)}

    def create_expectation(self, key: Key, constants: tuple[Any, ...]) -> Expectation:
        return Expectation(*self.sites[key[0]], constants, self.choices.get(key))

    def read_line(self, path: str, line: int) -> str:
        """Returns line number `line` of `path`, which may be a public file that defines a helper."""
        if path not in self._lines:
            self._lines[path] = read_source(path).split("\n")
        return self._lines[path][line - 1].strip()

    def _remove_shared_fixtures(self) -> None:
        trees = {}
        for path, source in {**self.sources, **self.files}.items() if self._inlined_fixtures else ():
            with suppress(SyntaxError, ValueError):
                trees[path] = ast.parse(source)
        for path, tree in trees.items():
            if Path(path).name == "conftest.py":
                remove_fixtures(tree, self._inlined_fixtures, trees.values())
                self.files[path] = ast.unparse(tree)

    def _record_open(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._opened_paths is not None and isinstance(arguments[0], str | os.PathLike):
            self._opened_paths.add(os.path.relpath(arguments[0]))

    def _add_module(self, path: str, source: str) -> set[str]:
        """Blinds the module at `path`. Returns the paths of the files that its expected values are read from."""
        units, stem = self._request["units"], Path(path).stem
        importers = [
            self.sources[other]
            for other, lines in self._import_lines.items()
            if other != path and re.search(rf"\b{re.escape(stem)}\b", lines)
        ]
        exported_names = {word for text in importers for word in re.findall(r"\w+", text)} | self._fixture_parameters
        selected_names = units.get(path, ()) and set(units[path])
        try:
            module = blind_module(
                path,
                source,
                selected_names,
                self._request["project_modules"],
                exported_names,
                self._next_number,
                self._request["has_reference"],
                has_autospec=bool(re.search(r"spec(_set)?\b", source + self._fixtures)),
            )
        except (SyntaxError, ValueError, RecursionError):
            return set()
        self._next_number, self.files[path] = module.next_number, module.source
        self.sites |= module.sites
        self.unjudged_statements |= module.unjudged_statements
        self._inlined_fixtures |= module.inlined_fixtures
        opened_paths: set[str] = set()
        self._opened_paths = opened_paths
        namespace = self._start_judge_program(path, module)
        for blinded in module.tests:
            test_id = f"{path}::{blinded.name}"
            # Some rows of this test are ignored, and no mark identifies them.
            if test_id in self._request["partial_tests"] and not blinded.has_marked_rows:
                continue
            self._current = Test(blinded)
            try:
                namespace[blinded.judge_name]()
            except Exception:
                continue
            self.tests[test_id] = self._current
        self._opened_paths = None
        return opened_paths

    def _start_judge_program(self, path: str, module: BlindedModule) -> dict[str, Any]:
        names = defaultdict(set)
        for site, _ in module.sites.values():
            for index, owner in site.name_owners.items():
                names[owner].add(site.constants[index].value)  # type: ignore[attr-defined]

        def add_choice(key: Key, site: Site, constants: tuple[Any, ...]) -> bool:
            # Candidates are serialized as plain data, which cannot represent `pytest.approx` or `ANY`.
            if "'opaque'" in repr(encode(constants)):
                return False
            # A test that several classes inherit produces the same `key` for each class.
            if key not in self.choices:
                pools = {index: sorted(names[owner]) for index, owner in site.name_owners.items()}
                # Two names with equal values would be rejected as a forgery. Only a reference proves that they differ.
                if not self._request["has_reference"]:
                    for index, owner in site.name_owners.items():
                        if len(pools[index]) == 2 and not any(map(str.isupper, owner.partition(" ")[0])):
                            pools[index] = [constants[index]]
                candidates, index = list_candidates(constants, pools)
                self.candidates[key], self.choices[key] = list(map(encode, candidates)), (index, len(candidates))
            return True

        def skip(number: int) -> None:
            self._current.skipped_numbers.add(number)

        def expect(key: Key, *constants: Any) -> None:
            for constant in constants:
                if type(constant) not in SCALAR_TYPES and not is_comparable(constant):
                    return skip(key[0])
            site = module.sites[key[0]][0]
            if site.matcher and not add_choice(key, site, constants):
                return skip(key[0])
            self._current.constants[key] = constants
            return None

        namespace: dict[str, Any] = {
            "__file__": os.path.abspath(path),
            "_expect": expect,
            "_skip": skip,
            "_enumerate": enumerate,
        }
        for name, dotted_name in module.imports.items():
            try:
                namespace[name] = resolve_name(dotted_name)
            except (ImportError, AttributeError, ValueError):
                continue
        exec(module.judge_program, namespace)
        return namespace

    def _contains_expected_values(self, path: str, code: str) -> bool:
        """Whether the file at `path` holds only expected values. `code` is the source of the blinded tests."""
        if path not in self._request["private_paths"] or path in self.sources:
            return False
        file = Path(path)
        if repr(file.name)[1:-1] in code:
            return False
        words = re.findall(r"[a-z]+", "/".join(file.parts[1:]).lower())
        if any(map(_INPUT_WORD.fullmatch, words)):
            return False
        # The tests may list a directory, pass a directory to the work, or compute the names of input files.
        is_listed = re.search(rf"glob\(|iterdir|listdir|walk\(|[/'\"]{re.escape(file.parent.name)}['\"]", code)
        is_computed = re.search("__file__|tests/", code) and not any(
            file.name in text for text in self.sources.values()
        )
        return not (is_listed or is_computed) or any(map(_EXPECTED_WORD.fullmatch, words))
