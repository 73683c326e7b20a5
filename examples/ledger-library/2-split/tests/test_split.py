import pytest
from ledger import LedgerError, Money


@pytest.mark.parametrize(
    ("cents", "weights", "shares"),
    [(100, [1, 1, 1], [34, 33, 33]), (5, [3, 7], [2, 3]), (900, [2, 1], [600, 300]), (1, [1, 1], [1, 0])],
)
def test_loses_no_cent(cents, weights, shares):
    assert [share.cents for share in Money(cents).split(weights)] == shares


@pytest.mark.parametrize("weights", [[], [1, 0], [2, -1]])
def test_refuses_weights_that_mean_nothing(weights):
    with pytest.raises(LedgerError):
        Money(100).split(weights)


def test_parsing_still_works():
    assert Money.parse("0.29").cents == 29
