from datetime import date

import pytest
from ledger import Book, LedgerError, Money


@pytest.mark.parametrize(("text", "cents"), [("12", 1200), ("12.5", 1250), (" 0.29 ", 29), ("-0.07", -7)])
def test_reads_an_amount_exactly(text, cents):
    assert Money.parse(text).cents == cents


@pytest.mark.parametrize("text", ["", "1.234", "1,000", "1e3", "ten"])
def test_refuses_anything_else(text):
    with pytest.raises(LedgerError):
        Money.parse(text)


def test_the_book_still_balances():
    book = Book()
    book.transfer(date(2026, 1, 5), "bank", "rent", Money.parse("800"))
    assert [str(book.balance(account)) for account in ("bank", "rent")] == ["-800.00", "800.00"]
