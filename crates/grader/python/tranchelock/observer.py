"""The recording functions that replace assertions in blinded tests. The judge does not trust their output."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from .values import decode, encode, list_contents

__all__ = ["list_contents"]

STATE_DIRECTORY = Path(__file__).parents[2]
Key = tuple[int, ...]

# Blinded tests call this alias, since a test module can shadow `enumerate`.
number_items = enumerate

# Three items for each observation: its key, its data and its class name. A flat list is the cheapest to serialize.
_pending: list[Any] = []
# The class name recorded for a value that JSON represents without encoding.
UNENCODED = ""
# By site: a copy of the last large container of scalars, which a loop is likely to search again.
_last_containers: dict[int, Any] = {}
_MIN_REPEATED_ITEMS = 100
# By `id()`: each iterator and its items. The reference to the iterator prevents reuse of its id.
_searched_iterators: dict[int, tuple[Any, Any]] = {}
REPEATED = ["repeated", None]
# Bound at import time, since tests can monkeypatch `json` and `os`.
_encode_json, _open, _write, _close = json.JSONEncoder(check_circular=False).encode, os.open, os.write, os.close


def _is_repeated(site_number: int, value: Any) -> bool:
    kind, last = type(value), _last_containers.pop(site_number, None)
    if kind not in (list, tuple, set, frozenset, str) or len(value) < _MIN_REPEATED_ITEMS:
        return False
    if kind is not str and not {int, str}.issuperset(map(type, value)):
        return False
    is_repeated = type(last) is kind and last == value
    _last_containers[site_number] = last if is_repeated else kind(value)
    return is_repeated


def observe(key: Key, value: Any) -> None:
    """Records `value`, the assertion's operand that comes from the work, under `key`."""
    kind = type(value)
    if (
        (kind is int and value.bit_length() < 64)
        or (kind is str and len(value) < _MIN_REPEATED_ITEMS)
        or (kind is float and value == value)
        or kind is bool
    ):
        _pending.extend((key, value, UNENCODED))
    else:
        _pending.extend((key, REPEATED if _is_repeated(key[0], value) else encode(value), kind.__name__))


def list_searched_items(container: Any) -> Any:
    """Returns the items of `container`. They are cached for an iterator, which `list_contents` exhausts."""
    if not isinstance(container, Iterator):
        return list_contents(container)
    if id(container) not in _searched_iterators:
        _searched_iterators[id(container)] = (container, list_contents(container))
    return _searched_iterators[id(container)][1]


@cache
def _load_candidates() -> dict[Key, list[Any]]:
    entries = json.loads((STATE_DIRECTORY / "candidates.json").read_bytes())
    return {tuple(key): candidates for key, candidates in entries}


def observe_choice(key: Key, value: Any, matches: Callable[..., Any]) -> None:
    """Records which of the candidates for `key` equal `value`. One candidate is the expected value."""

    def try_candidate(candidate: Any) -> bool:
        try:
            return bool(matches(value, *decode(candidate)))
        except Exception:
            # The work's constructor may reject a decoy.
            return False

    observe(key, [try_candidate(candidate) for candidate in _load_candidates().get(key, ())])


def is_reached() -> bool:
    return True


def get_singleton(value: Any) -> Any:
    return value if value is None or value is True or value is False else "another object"


def get_member(owner: Any, name: str) -> Any:
    return owner[name] if isinstance(owner, dict) else getattr(owner, name)


def get_message(error: BaseException) -> str:
    """Returns the message of `error` that `pytest.raises(match=…)` searches."""
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def number_rows(rows: Any, column_count: int | None) -> list[Any]:
    """Appends its index to each of `rows`. `column_count` is `None` if each row is a single value."""
    import pytest

    def add_index(index: int, row: Any) -> Any:
        if isinstance(row, type(pytest.param())):
            return pytest.param(*row.values, index, marks=row.marks)
        return (row, index) if column_count is None else (*row, index)

    return [add_index(index, row) for index, row in enumerate(rows)]


def flush() -> None:
    """Appends the pending observations to this process's file, as one line."""
    if _pending:
        path = f"{STATE_DIRECTORY}/observations/{os.getpid()}"
        descriptor = _open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        _write(descriptor, f"{_encode_json(_pending)}\n".encode())
        _close(descriptor)
        _pending.clear()
        _last_containers.clear()
        _searched_iterators.clear()
