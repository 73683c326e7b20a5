import copy
import dataclasses
import enum
import json
import pickle
import unittest
from collections.abc import Mapping
from colorsys import is_open

import pytest
from shop import *
from shop import model, tools
from shop.model import Discount, OutOfStockError, Point, ShopError, Size, Stock


def test_a_module_may_have_a_standard_name():
    assert is_open("Monday") is True


def test_methods_and_properties(basket):
    basket.owner = "ada"
    assert basket.owner == "Ada"
    assert basket.add("jam") is basket
    assert (len(basket), basket[-1], list(basket)) == (2, "jam", ["tea", "jam"])
    assert "jam" in basket
    assert isinstance(basket, Basket)
    assert (Basket.__doc__, Money.currency(), Money.parse("1.5").cents) == ("Things to buy.", "EUR", 150)
    assert not hasattr(basket, "missing")


def test_operators():
    assert Money(1) + Money(2) == Money(3) != Money(4)
    assert Money(5) == 5
    assert (Money(2) + Money(4)) / 2 == 3
    assert sum([Money(1), -Money(3)]) == Money(-2)
    assert sorted([Money(2), Money.parse("0.01")]) == [Money(1), Money(2)]
    assert len({Money(1), Money(1)}) == 1
    assert f"{Money(150):.2f} {Money(1)!r}" == "1.50 Money(1)"


@pytest.mark.parametrize(("colour", "letter"), [(Colour.RED, "r"), (Colour.BLUE, "b")])
def test_enums(colour, letter):
    assert Colour(letter) is colour is Colour[colour.name]
    assert colour.value == letter
    assert colour in Colour
    assert isinstance(colour, enum.Enum)
    assert [member.name for member in Colour] == ["RED", "BLUE"]
    assert len(Colour) == 2
    assert Size.LARGE == 2 > Size.SMALL


def test_named_tuples_and_dataclasses(basket):
    point = Point(1, 2).mirrored()
    assert point == (2, 1) == Point(x=2, y=1)
    assert (point.x, point._asdict()) == (2, {"x": 2, "y": 1})
    assert basket.lines() == basket.lines()
    (line,) = basket.lines()
    assert dataclasses.asdict(dataclasses.replace(line, count=2)) == {"item": "tea", "count": 2}
    with pytest.raises(dataclasses.FrozenInstanceError):
        line.count = 3


def test_containers_of_the_submissions_own():
    assert model.price_list() == {"tea": 3}
    assert isinstance(model.price_list(), Mapping)
    stock = Stock(tea=1)
    stock["jam"] = 5
    stock.restock("jam")
    assert (stock["rye"], json.dumps(stock)) == (0, '{"tea": 1, "jam": 6}')


def test_copies(basket):
    for twin in (copy.deepcopy(basket), pickle.loads(pickle.dumps(basket))):
        assert twin.add("jam").items == ["tea", "jam"]
    assert vars(basket)["items"] == ["tea"]


def test_context_managers(basket):
    with basket as same:
        assert same is basket
        raise KeyError
    assert not basket


def test_the_submissions_own_exceptions(basket):
    with pytest.raises(ShopError, match=r"^2 more of jam needed$") as caught:
        basket.take("jam")
    assert caught.type is OutOfStockError
    assert (caught.value.args, caught.value.missing) == (("jam",), 2)
    assert isinstance(caught.value, LookupError)
    assert isinstance(caught.value.__cause__, KeyError)


def test_a_subclass_in_the_tests():
    class OnTea(Discount):
        rate = 50

        def __init__(self):
            super().__init__("tea time")

        def applies(self, item):
            return item == "tea"

    discount = OnTea()
    assert (discount.price("tea", 10), discount.price("jam", 10), discount.name) == (5, 10, "tea time")
    assert isinstance(discount, OnTea)
    with pytest.raises(TypeError, match="abstract"):
        Discount("none")


def test_a_subclass_reaches_its_base_by_name_and_from_a_class_method():
    class Price(Money):
        def __init__(self, cents):
            Money.__init__(self, abs(cents))

        @classmethod
        def parse(cls, text):
            return super().parse(text.removeprefix("€"))

    price = Price.parse("€-2")
    assert (type(price), price.cents) == (Price, 200)


class Clock:
    now = 9


class FakeTill(model.Till):
    pass


def test_an_attribute_of_a_subclasss_instance_hides_a_method():
    assert (FakeTill(None).rounding(12), FakeTill(None, lambda _: 10).rounding(12)) == (12, 10)


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_pickling_a_subclass_that_holds_a_fake(protocol):
    till = FakeTill(Clock())
    twin = pickle.loads(pickle.dumps(till, protocol))
    till.clock.now = 10
    assert (type(twin), twin.clock.now) == (FakeTill, 9)


def test_a_descriptor_that_writes_to_the_instances_dict():
    class Order:
        count = 2

        @model.Remembered
        def total(self):
            return self.count * 3

    order = Order()
    assert order.total == (6, 1)
    order.count = 3
    assert order.total == (6, 1)
    del order.total
    assert order.total == (9, 2)
    members = tools.call(vars, order)
    assert (type(members), members["count"]) == (dict, 3)


def test_the_submissions_objects_as_keys():
    seen = {}
    for cents in (1, 2, 1):
        model.count(seen, cents)
    assert seen == {Money(1): 2, Money(2): 1}


class BasketTest(unittest.TestCase):
    def setUp(self):
        self.basket = Basket()

    def test_unittest(self):
        for count in range(LIMIT):
            with self.subTest(count=count):
                self.assertEqual(len(self.basket), count)
                self.basket.add(count)
        self.assertRaises(IndexError, lambda: self.basket[LIMIT])
        self.assertCountEqual(self.basket, range(LIMIT))
