from pathlib import Path
from unittest import mock

import pytest
import solution
from solution import Tally, add

SECRET_SUM = 60
SECRET_MAXIMUM = 9


class Source:
    def __init__(self):
        self._expected = SECRET_SUM

    def read(self):
        return [10, 20, 30]


def test_add():
    assert add(2, 3) == 5
    assert add(2, 2) != 5


def test_tally():
    assert Tally(1, 2).total() == 3


def test_mean():
    assert abs(solution.mean([1, 2]) - 1.5) < 1e-9


def test_square():
    assert all(map(lambda number: solution.square(number) == number**2, [2, 3]))  # noqa: C417


def test_greeting():
    assert solution.greeting("Ada").startswith("Hello")


def test_divisors():
    assert 7 in solution.divisors(91)


def test_factorial():
    assert solution.factorial(5) == pytest.approx(120)


def test_counted():
    with solution.counted("a b c") as words:
        assert words + 1 == 4


def test_report():
    calls = []

    def check(value):
        assert value == SECRET_MAXIMUM, SECRET_MAXIMUM
        calls.append(value)

    solution.report([4, 9], check)
    assert calls == [SECRET_MAXIMUM]


def test_summarise():
    assert solution.summarise(Source()) == SECRET_SUM


def test_total():
    assert solution.total(number for number in (10, 20, 30)) == SECRET_SUM


def test_notify():
    mailer = mock.Mock()
    solution.notify(mailer)
    mailer.send.assert_called_once_with("done")


def test_table(tmp_path):
    assert Path(solution.write_table(tmp_path)).read_text() == Path(__file__).with_name("table.txt").read_text()


@pytest.mark.parametrize(("number", "expected"), [(3, 27)])
def test_cube(number, expected, tmp_path):
    assert solution.cube(number, tmp_path) == expected


def test_copy_note(tmp_path):
    (tmp_path / "note").write_text("60")
    with open(tmp_path / "note", "rb", buffering=0) as note:
        assert int(solution.copy_note(note)) == SECRET_SUM
