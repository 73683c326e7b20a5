"""Blinds the private tests, and judges what a blinded run observed. It starts before any of the work's code.

Each request and each response is one line of JSON, after an empty line that signals readiness.
"""

from __future__ import annotations

import gc
import json
import re
import reprlib
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import compress, count
from pathlib import Path
from typing import Any

from .blinding.sites import Site
from .decoys import is_chosen
from .expectations import BlindedSuite
from .forger import remove_assertions
from .levels import rate_tests
from .observer import REPEATED, UNENCODED, Key
from .predicates import NAMESPACE
from .values import SCALAR_TYPES, Opaque, decode, list_parts
from .visibility import VisibleText, list_leaves

OBSERVATIONS = Path(__file__).parents[2] / "observed.jsonl"
_BUILTIN_NAMES = frozenset(
    {UNENCODED, "NoneType", "bool", "bytes", "dict", "float", "int", "list", "set", "str", "tuple"}
)
# Sentinel for an observation that cannot be decoded.
_INVALID = object()
_NOT_REACHED = "The test did not reach this assertion."
_repr = reprlib.Repr()
_repr.maxstring = _repr.maxother = 400
_repr.maxlist = _repr.maxtuple = _repr.maxdict = _repr.maxset = 20


@cache
def _compile_predicate(source: str, constant_count: int) -> Callable[..., Any]:
    parameters = ", ".join(["value", *(f"constant{index}" for index in range(constant_count))])
    return eval(f"lambda {parameters}: {source}", dict(NAMESPACE))  # type: ignore[no-any-return]


class Judge:
    def __init__(self, request: dict[str, Any]) -> None:
        self._request, self._suite = request, BlindedSuite(request)

    def describe_blinded_suite(self) -> dict[str, Any]:
        units = defaultdict(list)
        for test_id, test in self._suite.tests.items():
            units[test_id.partition("::")[0]].append(test.blinded.blinded_name)
        return {
            "files": self._suite.files,
            "units": units,
            "candidates": json.dumps(list(self._suite.candidates.items())),
            "has_expectations": any(test.constants for test in self._suite.tests.values()),
        }

    def handle_request(self, request: dict[str, str]) -> dict[str, Any]:
        if request["action"] == "create_forger_files":
            return remove_assertions(self._suite.files)
        if request["action"] == "rate_tests":
            return rate_tests(self._suite, self._request, request["public_text"], self._find_failure_messages())
        return self.find_failures()

    def find_failures(self) -> dict[str, str]:
        """Maps the id of each failing test to its first assertion that was not reached or does not hold."""
        problems, failures = self._find_failure_messages(), {}
        for test_id, test in self._suite.tests.items() if problems else ():
            if failed_key := next(filter(problems.__contains__, test.constants), None):
                path, line = self._suite.sites[failed_key[0]][1]
                source = self._suite.read_line(path, line)
                failures[test_id] = f"{path}:{line}: {source}\n    {problems[failed_key]}"
        return failures

    def _find_failure_messages(self) -> dict[Key, str]:
        """Maps the key of each assertion that was not reached or does not hold to a failure message."""
        sites, choices = self._suite.sites, self._suite.choices
        predicates = {}
        for number, (site, _) in sites.items():
            # A choice site has an empty `predicate`, which does not compile.
            with suppress(SyntaxError):
                predicates[number] = _compile_predicate(site.predicate, len(site.constants))
        expected: dict[Key, tuple[Any, ...]] = {}
        for test in self._suite.tests.values():
            expected |= test.constants
        # Each key starts as `_NOT_REACHED`. A match clears it, and the first mismatch is final.
        problems = dict.fromkeys(expected, _NOT_REACHED)
        for key, value, class_name in _read_observations():
            if (constants := expected.get(key)) is None:
                continue
            # The fast path: a scalar has no views, and cannot be an empty array.
            try:
                if type(value) in SCALAR_TYPES and predicates[key[0]](value, *constants):
                    problems.pop(key, None)
                    continue
            except Exception:
                pass
            site = sites[key[0]][0]
            if _satisfies_predicate(site, value, constants, choices.get(key)) or self._is_deferred(
                site, value, constants, class_name
            ):
                problems.pop(key, None)
            else:
                problems[key] = _describe_mismatch(site, value, expected.pop(key))
        return problems

    @cached_property
    def _visible_text(self) -> VisibleText:
        return VisibleText(self._suite, self._request["private_paths"])

    def _is_deferred(self, site: Site, value: Any, constants: tuple[Any, ...], class_name: str) -> bool:
        """Whether `site` is deferred to the native run, because the work's class implements the comparison."""
        if site.is_negative and any(isinstance(part, Opaque) for part in list_parts(value)):
            return True
        if site.matcher or class_name in _BUILTIN_NAMES:
            return False
        if site.defers_to_class or class_name in self._request["operators"]:
            return True
        if not site.is_containment:
            return False
        member = constants[0]
        is_hidden = any(map(self._visible_text.is_hidden, list_leaves(member)))
        return site.is_negative or not is_hidden or _may_contain(value, member)


def _may_contain(container: Any, member: Any) -> bool:
    """Whether `container` has `member` as a case-insensitive string, or a number of at least its magnitude."""
    if isinstance(member, str):
        return any(isinstance(part, str) and part.casefold() == member.casefold() for part in list_parts(container))
    numbers = (part for part in list_parts(container) if isinstance(part, int | float))
    return isinstance(member, int | float) and any(abs(number) >= abs(member) for number in numbers)


def _is_vacuous(value: Any, constants: tuple[Any, ...]) -> bool:
    """Whether `value` has an empty array where a number is expected. NumPy finds all of its elements equal."""
    if not any(getattr(part, "size", None) == 0 for part in list_parts(value)):
        return False
    is_empty = (
        getattr(part, "size", None) == 0 or (isinstance(part, list | tuple) and not part)
        for part in list_parts(constants)
    )
    return not any(is_empty)


def _satisfies_predicate(site: Site, value: Any, constants: tuple[Any, ...], choice: tuple[int, int] | None) -> bool:
    if value is _INVALID:
        return False
    # A library function cannot compare an `Opaque` value, so it is called with each view.
    for view in value.list_views() if site.is_library_call and isinstance(value, Opaque) else (value,):
        with suppress(Exception):
            if choice:
                return is_chosen(view, *choice)
            if not _compile_predicate(site.predicate, len(constants))(view, *constants):
                continue
            if "numpy" not in sys.modules or site.is_negative or site.is_containment:
                return True
            is_converted = "numpy" in site.predicate and isinstance(view, list | tuple | range | deque | bytes)
            if not _is_vacuous(sys.modules["numpy"].array(view, object) if is_converted else view, constants):
                return True
    return False


def _describe_mismatch(site: Site, value: Any, constants: tuple[Any, ...]) -> str:
    if site.matcher:
        return "The value does not equal the expected object, or it equals other objects too."
    if value is _INVALID:
        return "The recorded value cannot be decoded."
    names = {"value": value, **{f"constant{index}": item for index, item in enumerate(constants)}}

    def format_value(match: re.Match[str]) -> str:
        try:
            return _repr.repr(names[match[0]])
        except Exception:
            return "…"

    return "assert " + re.sub(r"\b(value|constant\d+)\b", format_value, site.predicate)


def _read_observations() -> Iterator[tuple[Key, Any, str]]:
    """Yields the key, value and class name of each observation."""
    for line in OBSERVATIONS.read_bytes().splitlines():
        try:
            items = json.loads(line)
            keys, values, class_names = list(map(tuple, items[::3])), items[1::3], list(map(str, items[2::3]))
            # Raises `TypeError` if a key is not hashable.
            hash(tuple(keys))
            last_values: dict[int, Any] = {}
            # `UNENCODED` is the only falsy class name, so `compress` selects the encoded values.
            for index in compress(count(), class_names):
                site_number = keys[index][0]
                if values[index] != REPEATED:
                    last_values[site_number] = _try_decode_value(values[index])
                values[index] = last_values[site_number]
        except (ValueError, TypeError, LookupError, RecursionError):
            continue
        yield from zip(keys, values, class_names, strict=False)


def _try_decode_value(data: Any) -> Any:
    try:
        return decode(data)
    except Exception:
        return _INVALID


def main() -> None:
    # Syntax trees have no reference cycles, and garbage collection takes a third of the run time.
    gc.disable()
    print(flush=True)
    judge = Judge(json.loads(sys.stdin.readline()))
    print(json.dumps(judge.describe_blinded_suite()), flush=True)
    for line in sys.stdin:
        print(json.dumps(judge.handle_request(json.loads(line))), flush=True)
