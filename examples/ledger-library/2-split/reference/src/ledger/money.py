from __future__ import annotations

import re
from dataclasses import dataclass


class LedgerError(ValueError):
    pass


@dataclass(frozen=True)
class Money:
    cents: int

    def __add__(self, other: Money) -> Money:
        return Money(self.cents + other.cents)

    def __neg__(self) -> Money:
        return Money(-self.cents)

    def __str__(self) -> str:
        units, cents = divmod(abs(self.cents), 100)
        return f"{'-' if self.cents < 0 else ''}{units}.{cents:02}"

    @classmethod
    def parse(cls, text: str) -> Money:
        found = re.fullmatch(r"(-?)([0-9]+)(?:\.([0-9]{1,2}))?", text.strip())
        if not found:
            raise LedgerError(f"not an amount: {text!r}")
        sign, units, cents = found.groups(default="")
        return cls(int(sign + units + cents.ljust(2, "0")))

    def split(self, weights: list[int]) -> list[Money]:
        if not weights or min(weights) <= 0:
            raise LedgerError("weights must be positive")
        shares = [self.cents * weight // sum(weights) for weight in weights]
        left_over = self.cents - sum(shares)
        return [Money(share + (place < left_over)) for place, share in enumerate(shares)]
