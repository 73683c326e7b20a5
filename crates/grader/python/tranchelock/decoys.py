"""Generates decoys: random values with the same type and format as an expected value."""

from __future__ import annotations

import random
import string
from typing import Any

CANDIDATE_COUNT = 16
_random = random.SystemRandom()


def _perturb_value(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        spread = max(CANDIDATE_COUNT, int(abs(value)) if abs(value) < 1e18 else 0)
        return abs(value + _random.randint(-spread, spread)) * (-1 if value < 0 else 1)
    if isinstance(value, str):
        alphabets = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
        return "".join(
            next((_random.choice(kind) for kind in alphabets if character in kind), character) for character in value
        )
    if isinstance(value, dict):
        return {key: _perturb_value(item) for key, item in value.items()}
    return type(value)(map(_perturb_value, value)) if type(value) in (list, tuple, set, frozenset) else value


def list_candidates(constants: tuple[Any, ...], name_pools: dict[int, list[str]]) -> tuple[list[tuple[Any, ...]], int]:
    """Returns `constants` shuffled among decoys, and its index. `name_pools` has the decoys for each name."""
    candidates = [constants]
    for _ in range(4 * CANDIDATE_COUNT):
        decoy = tuple(
            _random.choice(name_pools[index]) if index in name_pools else _perturb_value(value)
            for index, value in enumerate(constants)
        )
        if decoy not in candidates and len(candidates) < CANDIDATE_COUNT:
            candidates.append(decoy)
    _random.shuffle(candidates)
    return candidates, next(index for index, candidate in enumerate(candidates) if candidate is constants)


def is_chosen(matches: Any, index: int, candidate_count: int) -> bool:
    """Whether `matches` selects candidate `index`. A few decoys may also match by chance, as 2/4 equals 1/2."""
    max_match_count = candidate_count // 4 if candidate_count >= 8 else (candidate_count + 1) // 2
    return len(matches) == candidate_count and matches[index] is True and sum(map(bool, matches)) <= max_match_count
