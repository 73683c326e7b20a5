from solution import *  # noqa: F403


def test_divisors_in_any_order():
    assert sorted(divisors(6)) == [1, 2, 3, 6]  # noqa: F405
