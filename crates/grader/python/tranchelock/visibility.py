"""Which expected values the work can read or would guess."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from .expectations import BlindedSuite
from .values import list_parts

# Integers up to this magnitude are trivial to guess.
_MAX_TRIVIAL_NUMBER = 2
# Most shorter numbers occur somewhere in any repository, so an occurrence leaks nothing.
_MIN_PUBLIC_NUMBER_LENGTH = 4
_NUMBER = re.compile(r"(?<![\w.])\d[\d_]*(?:\.\d+)?(?:e-?\d+)?")
_WORD = re.compile(r"[^\W\d_]{3,}")
# Matches observation keys, whose numbers must not count as visible text.
_KEY = re.compile(r"(?:observe(?:_choice)?\(|_context=)\(\d+,")


def list_leaves(value: Any) -> Iterator[Any]:
    for part in list_parts(value):
        if hasattr(part, "flat"):
            yield from part.ravel().tolist()
        elif not isinstance(part, dict | list | tuple | set | frozenset) and not callable(part):
            yield part


def _list_representations(leaf: Any) -> list[str]:
    if isinstance(leaf, date | time | timedelta):
        return [str(leaf), repr(leaf).removeprefix("datetime.").removesuffix(", 0, 0)").removesuffix(")")]
    text = (leaf.decode("latin-1") if isinstance(leaf, bytes) else str(getattr(leaf, "pattern", leaf))).strip()
    escaped = [repr(leaf.strip())[2:-1]] if isinstance(leaf, bytes) else []
    return [text, repr(text)[1:-1], json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], *escaped]


class VisibleText:
    """The blinded files, the candidates of choices, and `public_text`."""

    def __init__(self, suite: BlindedSuite, private_paths: list[str], public_text: str = "") -> None:
        texts = []
        for path in private_paths:
            with suppress(OSError):
                texts.append(suite.files[path] if path in suite.files else Path(path).read_text(errors="replace"))
        blinded = _KEY.sub("", "\n".join(texts))
        self._text = f"{blinded}\n{json.dumps(list(suite.candidates.values()))}\n{public_text}"
        public_numbers = (number for number in _NUMBER.findall(public_text) if len(number) >= _MIN_PUBLIC_NUMBER_LENGTH)
        self._numbers = {*_NUMBER.findall(blinded), *public_numbers}

    def is_hidden(self, leaf: Any) -> bool:
        if leaf is None or isinstance(leaf, bool):
            return False
        if isinstance(leaf, int | float):
            is_trivial = leaf in range(-_MAX_TRIVIAL_NUMBER, _MAX_TRIVIAL_NUMBER + 1)
            return not is_trivial and (abs(leaf) > 1e300 or repr(abs(leaf)) not in self._numbers)
        return all(len(text) > 1 and text not in self._text for text in _list_representations(leaf))

    def has_hidden_word(self, leaf: Any) -> bool:
        """Whether the string or pattern `leaf` has a hidden word. Numbers do not count: a string can list them all."""
        text = getattr(leaf, "pattern", leaf)
        return any(map(self.is_hidden, _WORD.findall(text))) if isinstance(text, str) else self.is_hidden(leaf)
