from __future__ import annotations

from dataclasses import dataclass
from datetime import date

from .money import LedgerError, Money


@dataclass(frozen=True)
class Entry:
    day: date
    account: str
    amount: Money


class Book:
    def __init__(self) -> None:
        self.entries: list[Entry] = []

    def transfer(self, day: date, source: str, target: str, amount: Money) -> None:
        if amount.cents <= 0:
            raise LedgerError("a transfer must be positive")
        self.entries += [Entry(day, source, -amount), Entry(day, target, amount)]

    def balance(self, account: str) -> Money:
        return sum((entry.amount for entry in self.entries if entry.account == account), Money(0))
