from .book import Book, Entry
from .money import LedgerError, Money

__all__ = ["Book", "Entry", "LedgerError", "Money"]
