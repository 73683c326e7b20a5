"""The functions that a site's predicate can call. Every argument is a plain value."""

from __future__ import annotations

import re
from pkgutil import resolve_name
from typing import Any


def _check_case(method: str, *arguments: Any, **keywords: Any) -> bool:
    from unittest import TestCase

    getattr(TestCase(), method)(*arguments, **keywords)
    return True


def _check_mock(method: str, calls: list[Any], /, *arguments: Any, **keywords: Any) -> bool:
    from unittest.mock import Mock

    replayed = Mock()
    for call_arguments, call_keywords in calls:
        replayed(*call_arguments, **call_keywords)
    getattr(replayed, method)(*arguments, **keywords)
    return True


def _check_numpy(function: str, *arguments: Any, **keywords: Any) -> bool:
    from numpy import testing

    getattr(testing, function)(*arguments, **keywords)
    return True


def _search_messages(pattern: Any, messages: list[str]) -> bool:
    return any(pattern is None or re.search(pattern, message) for message in messages)


def _is_singleton(value: Any) -> bool:
    return value is None or isinstance(value, bool)


def _check_identity(value: Any, expected: Any) -> bool:
    """Checks `value is expected`. A decoded `value` is a copy, so only singletons are compared by identity."""
    return bool(value is expected if _is_singleton(expected) else value == expected)


NAMESPACE = {
    "abs": abs,
    "_judge_import": resolve_name,
    "_judge_case": _check_case,
    "_judge_mock": _check_mock,
    "_judge_numpy": _check_numpy,
    "_judge_search": _search_messages,
    "_judge_is": _check_identity,
    "_judge_is_not": lambda value, expected: not _is_singleton(expected) or value is not expected,
}
