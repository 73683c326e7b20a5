"""Runs pytest as `python -m pytest` would. Preloads its modules before it reads the request from stdin."""

from __future__ import annotations

import gc
import json
import os
import sys
import traceback
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

SYNTAX_ERROR_STATUS = 97


def _preload_modules() -> None:
    from _pytest.config import default_plugins

    for name in ("pdb", "unittest", *(f"_pytest.{name}" for name in default_plugins)):
        import_module(name)
    # pytest scans every installed distribution for plugins more than once, so cache those that have one.
    list_all = metadata.distributions
    with_plugins = [package for package in list_all() if "pytest11" in (package.read_text("entry_points.txt") or "")]

    def list_distributions(**query: Any) -> Any:
        is_pytest = sys._getframe(1).f_globals["__name__"].startswith(("_pytest.", "pluggy."))
        return with_plugins if is_pytest else list_all(**query)

    metadata.distributions = list_distributions


def _has_valid_syntax(path: str) -> bool:
    try:
        compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        traceback.print_exc(limit=0)
        return False
    return True


def _run_pytest() -> int:
    gc.disable()
    try:
        import pytest
    except ImportError:
        print(
            f"pytest cannot be imported by {sys.executable}. Install the system's package (python3-pytest on Debian), "
            "or run `python3 -m pip install pytest` in a virtual environment and leave that active."
        )
        return 1
    from . import plugin

    _preload_modules()
    gc.freeze()
    gc.enable()
    # An empty line signals readiness. Later failures are not attributed to the oracle's runtime.
    print(flush=True)
    line = sys.stdin.read()
    request = json.loads(line)
    plugin.REQUEST_PATH.write_text(line, encoding="utf-8")
    if not all(map(_has_valid_syntax, filter(os.path.isfile, request["changed_sources"]))):
        return SYNTAX_ERROR_STATUS
    if request["units"] == {}:
        return 0
    plugins = []
    if request["has_placeholders"]:
        from .placeholders import PlaceholderFinder

        plugins.append(PlaceholderFinder(request["project_modules"]))
        sys.meta_path.insert(0, plugins[0])
    # Set `argv` and `__package__` as `python -m` does: CLI tests derive the program name from them.
    sys.argv = [str(Path(pytest.__file__).with_name("__main__.py")), *request["arguments"]]
    sys.modules["__main__"].__package__ = "pytest"
    return int(pytest.main(["-p", plugin.__name__, *request["arguments"]], plugins))


def main() -> None:
    status = _run_pytest()
    sys.stdout.flush()
    sys.stderr.flush()
    # Skip the slow interpreter shutdown, since all results are already written.
    os._exit(status)
