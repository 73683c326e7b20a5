import math
from argparse import Namespace
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from copy import deepcopy
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath
from uuid import UUID

import pytest
import shop
from shop import tools

PLAIN = [
    *(None, True, -1, 1.5, float("inf"), 2j, "é\ud83d\ude00\0", b"\xff", bytearray(b"a"), (), (1, [2, {3: {4}}])),
    *(frozenset({1}), range(3), slice(1, 2), ..., Decimal("1.10"), Fraction(1, 3), UUID(int=7), PurePosixPath("a/b")),
    *(date(2024, 2, 29), datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=1))), deque([1], 2)),
    *(Counter("aab"), OrderedDict(b=1, a=2), defaultdict(list, a=[1])),
]


@pytest.mark.parametrize("value", PLAIN)
def test_plain_values_cross_unchanged(value):
    assert tools.call(repr, value) == repr(value)
    result = tools.call(deepcopy, value)
    assert result == value
    assert type(result) is type(value)


def test_extreme_numbers():
    assert tools.echo([10**5000, 1]) == [10**5000, 1]
    assert math.isnan(tools.echo(math.nan))
    assert tools.echo(0.1 + 0.2) == pytest.approx(0.3)


def test_long_text():
    text = "é\ud83d/" * 5000
    assert tools.echo([text, "a", 1]) == [text, "a", 1]


def test_a_value_can_contain_itself():
    loop = []
    loop.append(loop)
    copied = tools.call(deepcopy, loop)
    assert copied is not loop
    assert copied[0] is copied


def test_a_deeply_nested_value():
    nested = []
    for _ in range(800):
        nested = [nested]
    assert tools.echo(nested) is nested


def test_a_librarys_own_object():
    assert tools.call(Namespace, size=1) == Namespace(size=1)


def test_an_argument_is_changed_in_place():
    row = [2, 1]
    rows = [[9], row]
    assert tools.sort_in_place(rows) is rows
    assert rows == [[1, 2], [9]]
    assert rows[0] is row


def test_a_large_argument_is_changed_in_place():
    rows = [[number, 0] for number in range(20_000, 0, -1)]
    tools.sort_in_place(rows)
    assert rows[:2] == [[0, 1], [0, 2]]


def test_a_kept_argument_stays_shared():
    items = []
    basket = shop.Basket(items)
    basket.add("tea")
    assert items == ["tea"]
    items.append("jam")
    basket.items.append("rye")
    assert len(basket) == 3


def test_constants_and_settings(monkeypatch):
    assert (shop.LIMIT, shop.__version__) == (10, "1.0")
    monkeypatch.setitem(tools.SETTINGS, "tax", 7)
    assert tools.tax() == 7


def test_the_tests_own_named_tuple():
    pair = namedtuple("Pair", "left right")(1, 2)
    assert tools.echo(pair) is pair
    assert tools.call(getattr, pair, "right") == 2
    assert tools.call(sum, pair) == 3
