import abc
import enum
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple


class ShopError(Exception):
    pass


class OutOfStockError(ShopError, LookupError):
    def __init__(self, item, *, missing):
        super().__init__(item)
        self.missing = missing

    def __str__(self):
        return f"{self.missing} more of {self.args[0]} needed"


class Colour(enum.Enum):
    RED = "r"
    BLUE = "b"


class Size(enum.IntEnum):
    SMALL = 1
    LARGE = 2


class Point(NamedTuple):
    x: int
    y: int

    def mirrored(self):
        return Point(self.y, self.x)


@dataclass(frozen=True)
class Line:
    item: str
    count: int = 1


@functools.total_ordering
class Money:
    def __init__(self, cents):
        self.cents = cents

    @classmethod
    def parse(cls, text):
        return cls(round(float(text) * 100))

    @staticmethod
    def currency():
        return "EUR"

    def __add__(self, other):
        return Money(self.cents + getattr(other, "cents", other))

    __radd__ = __add__

    def __truediv__(self, parts):
        return Money(self.cents // parts)

    def __neg__(self):
        return Money(-self.cents)

    def __eq__(self, other):
        return self.cents == getattr(other, "cents", other)

    def __lt__(self, other):
        return self.cents < getattr(other, "cents", other)

    def __hash__(self):
        return hash(self.cents)

    def __format__(self, spec):
        return format(self.cents / 100, spec)

    def __repr__(self):
        return f"Money({self.cents})"


class Basket:
    """Things to buy."""

    def __init__(self, items=None):
        self.items = [] if items is None else items
        self._owner = None
        self.listeners = []

    @property
    def owner(self):
        return self._owner

    @owner.setter
    def owner(self, name):
        self._owner = name.title()

    def add(self, item):
        self.items.append(item)
        for listener in self.listeners:
            listener(item)
        return self

    def take(self, item):
        raise OutOfStockError(item, missing=2) from KeyError(item)

    def lines(self):
        return [Line(item) for item in self.items]

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]

    def __contains__(self, item):
        return item in self.items

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.items.clear()
        return kind is KeyError


class Prices(Mapping):
    def __init__(self, **prices):
        self._prices = prices

    def __getitem__(self, item):
        return self._prices[item]

    def __iter__(self):
        return iter(self._prices)

    def __len__(self):
        return len(self._prices)


class Stock(dict):
    def __missing__(self, item):
        return 0

    def restock(self, item):
        self[item] += 1


class Discount(abc.ABC):
    rate = 0

    def __init__(self, name):
        self.name = name

    @abc.abstractmethod
    def applies(self, item): ...

    def price(self, item, cents):
        return cents * (100 - self.rate) // 100 if self.applies(item) else cents


def price_list():
    return Prices(tea=3)


def count(seen, cents):
    seen[Money(cents)] = seen.get(Money(cents), 0) + 1


class Remembered:
    """A property that is worked out once."""

    def __init__(self, work):
        self.work = work

    def __get__(self, owner, _):
        if owner is None:
            return self
        owner.__dict__["_asked"] = owner.__dict__.get("_asked", 0) + 1
        return owner.__dict__.setdefault(self.work.__name__, (self.work(owner), owner.__dict__["_asked"]))


class Till:
    def __init__(self, clock, rounding=None):
        self.clock = clock
        if rounding:
            self.rounding = rounding

    def rounding(self, cents):
        return cents
