import pytest
from solution import mean


@pytest.mark.parametrize(("numbers", "expected"), [([1, 2, 3], 2), ([0.1, 0.2], 0.15)])
def test_mean(numbers, expected):
    assert mean(numbers) == pytest.approx(expected)


def test_mean_rejects_empty_list():
    with pytest.raises(ValueError):
        mean([])
