"""Splits on spaces alone, so it miscounts words that punctuation separates."""

import sys

input()
text = sys.stdin.read()
print(f"lines {len(text.splitlines())}")
print(f"words {len(text.split())}")
