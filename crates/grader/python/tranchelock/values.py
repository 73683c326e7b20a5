"""Plain values, as JSON. The blinded run encodes them, and the judge decodes them without running any of the work."""

from __future__ import annotations

import ipaddress
import math
import operator
import sys
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from copy import deepcopy
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from pathlib import PurePath, PurePosixPath
from typing import Any
from uuid import UUID

# The maximum number of items that a membership test reads from an iterator.
MAX_ITERATED_ITEMS = 10_000
MAX_SIZED_ITEMS = 1_000_000
_MAX_HASHED_OBJECTS = 100
SCALAR_TYPES = frozenset({type(None), bool, str, float, int})
_COMPARISONS = ("__eq__", "__lt__", "__gt__", "__le__", "__ge__", "__sub__", "__contains__", "startswith", "endswith")
_ADDRESS_TYPES = {
    name: getattr(ipaddress, name)
    for name in (f"IPv{version}{kind}" for kind in ("Interface", "Address", "Network") for version in (4, 6))
}


def _encode_items(items: Any) -> list[Any]:
    return [encode(item) for item in items]


def _encode_pairs(mapping: Any) -> list[Any]:
    return [[encode(key), encode(value)] for key, value in mapping.items()]


def _decode_items(items: list[Any]) -> list[Any]:
    return [decode(item) for item in items]


def _decode_pairs(pairs: list[Any]) -> dict[Any, Any]:
    return {decode(key): decode(value) for key, value in pairs}


def _encode_time(value: datetime | time) -> list[Any]:
    # In an ambiguous DST hour, equality requires the same `tzinfo` object, so the zone's key is encoded.
    zone_key = getattr(value.tzinfo, "key", None) if type(value.tzinfo).__name__ == "ZoneInfo" else None
    return [value.hour, value.minute, value.second, value.microsecond, value.fold, encode(value.utcoffset()), zone_key]


def _decode_time(fields: list[Any]) -> time:
    hour, minute, second, microsecond, fold, offset, zone_key = fields
    zone: tzinfo | None = None if offset is None else timezone(decode(offset))
    if zone_key:
        from zoneinfo import ZoneInfo

        # The work can supply time zone files that the judge does not have.
        with suppress(LookupError, ValueError):
            zone = ZoneInfo(zone_key)
    return time(hour, minute, second, microsecond, zone, fold=fold)


# For each type, with subclasses before their bases: its tag, and the functions that encode and decode its contents.
_CODECS: list[tuple[type, str, Callable[[Any], Any], Callable[[Any], Any]]] = [
    (int, "int", lambda value: hex(int.__index__(value)), lambda text: int(text, 16)),
    (float, "float", float.__float__, float),
    (str, "str", lambda value: str.__getitem__(value, slice(None)), str),
    (list, "list", _encode_items, _decode_items),
    (tuple, "tuple", _encode_items, lambda items: tuple(_decode_items(items))),
    (OrderedDict, "ordered", _encode_pairs, lambda pairs: OrderedDict(_decode_pairs(pairs))),
    (Counter, "counter", _encode_pairs, lambda pairs: Counter(_decode_pairs(pairs))),
    (dict, "dict", _encode_pairs, _decode_pairs),
    (set, "set", _encode_items, lambda items: set(_decode_items(items))),
    (frozenset, "frozenset", _encode_items, lambda items: frozenset(_decode_items(items))),
    (deque, "deque", _encode_items, lambda items: deque(_decode_items(items))),
    (bytes, "bytes", bytes.hex, bytes.fromhex),
    (bytearray, "bytes", bytearray.hex, bytes.fromhex),
    (memoryview, "bytes", memoryview.hex, bytes.fromhex),
    (complex, "complex", lambda value: [value.real, value.imag], lambda parts: complex(*parts)),
    (range, "range", lambda value: [value.start, value.stop, value.step], lambda parts: range(*parts)),
    (Decimal, "decimal", Decimal.__str__, Decimal),
    (
        Fraction,
        "fraction",
        lambda value: _encode_items(value.as_integer_ratio()),
        lambda parts: Fraction(*map(operator.index, _decode_items(parts))),
    ),
    (
        datetime,
        "datetime",
        lambda value: [value.toordinal(), *_encode_time(value)],
        lambda fields: datetime.combine(date.fromordinal(fields[0]), _decode_time(fields[1:])),
    ),
    (date, "date", date.toordinal, date.fromordinal),
    (time, "time", _encode_time, _decode_time),
    (
        timedelta,
        "timedelta",
        lambda value: [value.days, value.seconds, value.microseconds],
        lambda parts: timedelta(*parts),
    ),
    (timezone, "timezone", lambda value: encode(value.utcoffset(None)), lambda offset: timezone(decode(offset))),
    (UUID, "uuid", lambda value: value.hex, UUID),
    (PurePath, "path", PurePath.as_posix, PurePosixPath),
    *((kind, name, str, kind) for name, kind in _ADDRESS_TYPES.items()),
]
_DECODERS = {tag: decoder for _, tag, _, decoder in _CODECS}


class Opaque:
    """An object of the work's own class, known by its views: at most one number, text, sequence and mapping.

    An expected value can equal only the view of its own kind, so several views are never several guesses.
    """

    def __init__(self, name: str, views: dict[str, Any]) -> None:
        self.name = name
        number, text, pairs = (views.get(kind) for kind in ("number", "text", "pairs"))
        # A non-iterable object uses its fields as its sequence view.
        items, self._has_fields = views.get("items", views.get("fields")), "items" not in views
        self.number = decode(number)
        if not isinstance(self.number, int | float | Decimal | Fraction | None):
            raise ValueError(f"the number view has type {type(self.number).__name__}; expected a numeric type")
        self.text = None if text is None else str(text)
        self.items = None if items is None else _decode_items(items)
        self.pairs = None if pairs is None else _decode_pairs(pairs)

    def list_views(self) -> list[Any]:
        views = [self.number, self.text, self.pairs, self.items]
        if self.items is not None:
            views.append(tuple(self.items))
            with suppress(TypeError):
                # `Opaque` items can all have the same hash, which makes building a set quadratic.
                if sum(isinstance(item, Opaque) for item in self.items) <= _MAX_HASHED_OBJECTS:
                    views.append(frozenset(self.items))
        return [view for view in views if view is not None]

    def _compare_views(self, comparison: Callable[[Any, Any], Any], other: Any) -> bool:
        for view in self.list_views():
            with suppress(TypeError, AssertionError):
                if comparison(view, other):
                    return True
        return False

    def __eq__(self, other: object) -> bool:
        # Compare only a prefix, since fields that `__eq__` ignores, such as a cache, usually come last.
        is_record = self._has_fields and isinstance(other, tuple) and len(other) > 1
        if self._compare_views(operator.eq, other):
            return True
        return bool(is_record and tuple((self.items or ())[: len(other)]) == other)  # type: ignore[arg-type]

    def __hash__(self) -> int:
        scalar = self.text if self.number is None else self.number
        with suppress(TypeError):
            return hash(tuple(self.items) if scalar is None and self.items else scalar)
        return 0

    def __lt__(self, other: Any) -> bool:
        return self._compare_views(operator.lt, other)

    def __le__(self, other: Any) -> bool:
        return self._compare_views(operator.le, other)

    def __gt__(self, other: Any) -> bool:
        return self._compare_views(operator.gt, other)

    def __ge__(self, other: Any) -> bool:
        return self._compare_views(operator.ge, other)

    def __contains__(self, item: Any) -> bool:
        return self._compare_views(operator.contains, item)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.pairs or ()) if self.items is None else self.items)

    def __float__(self) -> float:
        return float(self.number)

    def __sub__(self, other: Any) -> Any:
        return self.number - other

    def __rsub__(self, other: Any) -> Any:
        return other - self.number

    def startswith(self, *arguments: Any) -> bool:
        return self.text is not None and self.text.startswith(*arguments)

    def endswith(self, *arguments: Any) -> bool:
        return self.text is not None and self.text.endswith(*arguments)

    def __repr__(self) -> str:
        return f"<{self.name} with the views {self.list_views()[:4]!r}>"


class DataType(Opaque):
    """A NumPy `dtype`, which equals each of its names. A real one would also equal every number of its type."""

    __hash__ = Opaque.__hash__

    def __eq__(self, other: object) -> bool:
        import numpy

        return isinstance(other, str) and (self.text == other or bool(numpy.dtype(self.text) == other))


def _list_fields(value: Any) -> list[Any]:
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    return [*getattr(value, "__dict__", {}).values(), *(getattr(value, name) for name in slots if hasattr(value, name))]


def _find_number(value: Any) -> Any:
    for convert in (operator.index, float, int):
        if hasattr(type(value), f"__{convert.__name__}__"):
            return convert(value)
    (number,) = (field for field in _list_fields(value) if type(field) in (int, float, Decimal, Fraction))
    return number


def _find_text(value: Any) -> str:
    if any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]):
        return str(value)
    (text,) = (field for field in _list_fields(value) if isinstance(field, str))
    return text


def _find_items(value: Any) -> list[Any]:
    is_sized = hasattr(type(value), "__len__")
    if is_sized or isinstance(value, Iterable):
        return list(islice(value, MAX_SIZED_ITEMS if is_sized else MAX_ITERATED_ITEMS))
    items = list(islice(value, MAX_ITERATED_ITEMS))
    if len(items) == MAX_ITERATED_ITEMS:
        raise ValueError(f"`__getitem__` accepted {MAX_ITERATED_ITEMS} indexes; expected a finite sequence")
    return items


def _find_fields(value: Any) -> list[Any]:
    fields = _list_fields(value)
    return list(fields[0]) if len(fields) == 1 and isinstance(fields[0], list | tuple | Set) else fields


def _encode_views(value: Any) -> dict[str, Any]:
    """Encodes the views of `value`. Empty unless its class defines a comparison or `__iter__`."""
    kind, views = type(value), {}
    if all(getattr(kind, name, None) is getattr(object, name, None) for name in _COMPARISONS) and not hasattr(
        kind, "__iter__"
    ):
        return {}
    identity, is_mapping = id(value), isinstance(value, Mapping) or hasattr(kind, "keys")
    # Reading a view can mutate `value`, as in a cache that counts hits, so read a copy.
    if not _visiting:
        with suppress(Exception):
            value = deepcopy(value)
    finders: dict[str, Callable[[], Any]] = {
        "number": lambda: encode(_find_number(value)),
        "text": lambda: _find_text(value),
        "pairs": lambda: _encode_pairs(dict(value) if is_mapping else vars(value)),
    }
    is_sequence = isinstance(value, Iterable) or hasattr(kind, "__getitem__")
    if not is_mapping and is_sequence and not isinstance(value, Iterator):
        finders["items"] = lambda: _encode_items(_find_items(value))
    if not is_mapping and (not isinstance(value, Iterable) or isinstance(value, Iterator)):
        finders["fields"] = lambda: _encode_items(_find_fields(value))
    _visiting.append(identity)
    for name, find in finders.items():
        with suppress(Exception):
            views[name] = find()
    _visiting.pop()
    return views


# The ids of the objects whose views are being encoded. Objects nested beyond `_MAX_OBJECT_DEPTH` get no views.
_visiting: list[int] = []
_MAX_OBJECT_DEPTH = 2
# The values that are being encoded, outermost first. `_MAX_DEPTH` keeps the judge within its recursion limit.
_ancestors: list[Any] = []
_MAX_DEPTH = 100
# Less than `_MAX_DEPTH`, since an object's views add levels.
_MAX_EXPECTED_DEPTH = 90


def encode(value: Any) -> Any:
    kind = type(value)
    if kind in SCALAR_TYPES and (kind is not int or value.bit_length() < 64):
        return value
    if len(_ancestors) >= _MAX_DEPTH:
        raise RecursionError
    _ancestors.append(value)
    try:
        return _encode_object(value)
    except RecursionError:
        # Replace only the recursive item, so that the outer container's other items are still encoded.
        if len(_ancestors) > 2:
            raise
        return ["opaque", ["recursive value", {}]]
    finally:
        _ancestors.pop()


def _encode_object(value: Any) -> Any:
    kind = type(value)
    for base, tag, encoder, _ in _CODECS:
        if issubclass(kind, base):
            # A subclass that overrides `__eq__` is encoded as opaque, except a mock's `_Call`, which is a tuple.
            if base in (list, tuple) and kind.__eq__ is not base.__eq__ and not kind.__name__.startswith("_Call"):
                break
            return [tag, encoder(value)]
    numpy = sys.modules.get("numpy")
    if numpy and issubclass(kind, numpy.generic):
        return ["float32", value.item()] if kind is numpy.float32 else encode(value.item())
    if numpy and issubclass(kind, numpy.ndarray):
        return ["array", [encode(value.tolist()), value.shape, value.dtype == numpy.float32]]
    if numpy and issubclass(kind, numpy.dtype):
        return ["dtype", str(value)]
    has_views = len(_visiting) < _MAX_OBJECT_DEPTH and id(value) not in _visiting
    return ["opaque", [kind.__name__, _encode_views(value) if has_views else {}]]


def is_comparable(expected: Any, depth: int = 0) -> bool:
    """Whether comparing `expected` with a decoded value gives the same result as with the original."""
    kind = type(expected)
    if kind in SCALAR_TYPES or kind.__name__.startswith(("Approx", "_ANY", "_Call", "Pattern")):
        return True
    if isinstance(expected, dict | list | tuple | set | frozenset | deque):
        items = (*expected, *expected.values()) if isinstance(expected, dict) else expected
        return depth < _MAX_EXPECTED_DEPTH and all(is_comparable(item, depth + 1) for item in items)
    return kind.__module__ == "numpy" or any(issubclass(kind, base) for base, *_ in _CODECS)


def list_parts(value: Any) -> Iterator[Any]:
    """Yields `value` and its nested elements. An array is one element, and `pytest.approx` is unwrapped."""
    value = getattr(value, "expected", value) if type(value).__name__.startswith("Approx") else value
    yield value
    children: Any = value.list_views() if isinstance(value, Opaque) else value
    if isinstance(children, dict):
        children = [*children, *children.values()]
    elif getattr(children, "dtype", None) == "object":
        children = list(children.flat)
    for child in children if isinstance(children, list | tuple | set | frozenset | deque) else ():
        yield from list_parts(child)


def list_contents(container: Any) -> Any:
    """Returns the items that `in` would search, or `container` itself if it has `__contains__` or `__len__`."""
    if type(container) is dict:
        return list(container)
    is_searchable = hasattr(type(container), "__contains__") or hasattr(type(container), "__len__")
    return container if is_searchable else list(islice(container, MAX_ITERATED_ITEMS))


def decode(data: Any) -> Any:
    """Decodes `data`. Raises an exception if it is not an output of `encode`."""
    if not isinstance(data, list):
        if isinstance(data, dict):
            raise ValueError("`data` is a JSON object; expected a scalar or a [tag, contents] array")
        # Membership tests match NaN only by identity, so return the `math.nan` singleton.
        return math.nan if data != data else data
    tag, contents = data
    if tag == "opaque":
        return Opaque(str(contents[0]), contents[1])
    if tag == "dtype":
        return DataType("dtype", {"text": contents})
    if tag in ("array", "float32"):
        import numpy

        if tag == "float32":
            return numpy.float32(float(contents))
        items, shape, is_float32 = contents
        return numpy.array(decode(items), numpy.float32 if is_float32 else None).reshape(shape)
    return _DECODERS[tag](contents)
