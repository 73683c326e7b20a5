"""Implements milestones 1 and 2, but not milestone 3."""

import re
import sys


def tally(text: str) -> dict[str, int]:
    seen: dict[str, int] = {}
    for match in re.finditer(r"\w+('\w+)*", text):
        word = match.group().casefold()
        seen[word] = seen.get(word, 0) + 1
    return seen


def top(text: str, limit: int) -> list[tuple[str, int]]:
    if limit < 0:
        raise ValueError(f"limit must be non-negative, got {limit}")
    return sorted(sorted(tally(text).items()), key=lambda entry: entry[1], reverse=True)[:limit]


if __name__ == "__main__":
    command, lines = input(), sys.stdin.readlines()
    if command != "count":
        sys.exit(f"unknown command: {command}")
    print("lines", len(lines))
    print("words", sum(tally("".join(lines)).values()))
