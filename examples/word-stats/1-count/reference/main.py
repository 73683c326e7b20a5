"""Statistics about a text. The first line of stdin is a command, and the rest is the text."""

import re
import sys


def words(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)*", text.casefold())


def count(text: str) -> None:
    print(f"lines {len(text.splitlines())}")
    print(f"words {len(words(text))}")


def main() -> None:
    command, text = input().split(), sys.stdin.read()
    if command[0] == "count":
        count(text)


main()
