from datetime import date

import pytest
from ledger import Book, Money


@pytest.fixture
def book():
    book = Book()
    book.transfer(date(2026, 2, 1), "bank", "rent", Money(800))
    book.transfer(date(2026, 1, 25), "salary", "bank", Money(2000))
    book.transfer(date(2026, 2, 1), "bank", "food", Money(50))
    return book


def test_runs_from_the_oldest_entry(book):
    lines = [(day.day, amount.cents, balance.cents) for day, amount, balance in book.statement("bank")]
    assert lines == [(25, 2000, 2000), (1, -800, 1200), (1, -50, 1150)]


def test_an_unknown_account_has_no_lines(book):
    assert list(book.statement("yacht")) == []


def test_leaves_the_book_as_it_was(book):
    list(book.statement("bank"))
    assert book.entries[0].day == date(2026, 2, 1)
