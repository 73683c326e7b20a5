"""Statistics about a text. The first line of stdin is a command, and the rest is the text."""

import re
import sys
from collections import Counter


def words(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)*", text.casefold())


def top(text: str, limit: int) -> list[tuple[str, int]]:
    if limit < 0:
        raise ValueError("the limit must not be negative")
    return sorted(Counter(words(text)).items(), key=lambda entry: (-entry[1], entry[0]))[:limit]


if __name__ == "__main__" and input() == "count":
    text = sys.stdin.read()
    print(f"lines {len(text.splitlines())}")
    print(f"words {len(words(text))}")
