"""How well the blinded run protects each test."""

from __future__ import annotations

import re
from collections.abc import Container
from itertools import starmap
from typing import Any

from .blinding.sites import Level
from .expectations import BlindedSuite, Expectation, Test
from .observer import Key
from .unblinded import UnblindedAssertionFinder
from .visibility import VisibleText, list_leaves

# The maximum width of an interval, relative to its bound, that counts as an exact expected value.
_MAX_INTERVAL_WIDTH = 0.1
# A predicate that searches a text for a pattern.
_SEARCH = re.compile(r"search|assertRegex")


def _is_narrow_interval(bounds: tuple[Any, ...]) -> bool:
    try:
        return bool(abs(bounds[0] - bounds[-1]) <= _MAX_INTERVAL_WIDTH * abs(bounds[0]))
    except (TypeError, ValueError):
        return False


def _rate_expectation(expectation: Expectation, visible: VisibleText) -> Level:
    site, _, constants, choice = expectation
    if choice and choice[1] == 1:
        return Level.UNPROTECTED
    if site.level is not Level.PROTECTED:
        return site.level
    # A `range` can contain every number, so the work need not know `constants[0]`.
    if site.is_containment and isinstance(constants[0], int | float):
        return Level.WEAK
    if site.is_interval and not _is_narrow_interval(constants):
        return Level.WEAK
    expected = [value for value, node in zip(constants, site.constants, strict=True) if node not in site.options]
    is_hidden = visible.has_hidden_word if site.is_containment or _SEARCH.search(site.predicate) else visible.is_hidden
    return Level.PROTECTED if any(map(is_hidden, list_leaves(expected))) else Level.WEAK


def _rate_test(
    suite: BlindedSuite, test: Test, failed_keys: Container[Key], visible: VisibleText, public_lines: set[str]
) -> Level:
    # A test without assertions only checks whether an exception is raised, and is `WEAK`.
    level = Level.UNPROTECTED if test.blinded.has_assertions else Level.WEAK
    for expectation in starmap(
        suite.create_expectation, (item for item in test.constants.items() if item[0] in failed_keys)
    ):
        # An assertion of literals is public if the base's tests contain the same line.
        is_public = suite.read_line(*expectation.location) in public_lines and all(
            not hasattr(node, "id") for node in expectation.site.constants
        )
        level = max(level, min(_rate_expectation(expectation, visible), Level.WEAK if is_public else Level.PROTECTED))
        if level is Level.PROTECTED:
            break
    return level


def rate_tests(
    suite: BlindedSuite, request: dict[str, Any], public_text: str, failed_keys: Container[Key]
) -> dict[str, dict[str, Any]]:
    """Rates each test of the blinded run, by id. Only the assertions in `failed_keys` raise a level."""
    visible = VisibleText(suite, request["private_paths"], public_text)
    public_lines = {line.strip() for line in public_text.splitlines() if line.count("(") == line.count(")")}
    # The work can report any object as an instance of a class listed in `operators`.
    max_level = Level.UNPROTECTED if request["operators"] else Level.PROTECTED
    finder = UnblindedAssertionFinder(suite)
    return {
        name: {
            "level": min(_rate_test(suite, test, failed_keys, visible, public_lines), max_level).name.lower(),
            "unblinded_assertions": [f"{path}:{line}" for path, line in set(finder.list_locations(name, test))],
        }
        for name, test in suite.tests.items()
    }
