"""The pytest plugin that selects the requested tests, and appends each outcome to a report.

PYTEST_DONT_REWRITE: the runner imports it before pytest starts.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

import pytest

from . import observer

REQUEST_PATH = observer.STATE_DIRECTORY / "request.json"
REPORT_PATH = observer.STATE_DIRECTORY / "report.json"
# Bound at import time, since tests can monkeypatch `json` and `os`.
_encode_json, _write = json.JSONEncoder().encode, os.write


class Recorder:
    def __init__(self) -> None:
        # The request is read from a file, since each pytest-xdist worker also loads this plugin.
        self._request = json.loads(REQUEST_PATH.read_bytes())
        self._report = os.open(REPORT_PATH, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def _record_outcome(self, node_id: str, outcome: str) -> None:
        unit, _, name = node_id.partition("::")
        _write(self._report, f"{_encode_json({'unit': unit, 'name': name, 'outcome': outcome})}\n".encode())

    def extend_search_path(self) -> None:
        """Extends `sys.path`. Call it after pytest has loaded its plugins, so that the work cannot add one."""
        sys.path[:0] = map(os.path.abspath, self._request["search_path"])
        for name in [name for name in sys.modules if name.partition(".")[0] in self._request["project_modules"]]:
            del sys.modules[name]

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._request["units"] is None:
            return
        units = {unit: names and set(names) for unit, names in self._request["units"].items()}

        def is_selected(item: pytest.Item) -> bool:
            unit, _, name = item.nodeid.partition("::")
            return unit in units and (units[unit] is None or name.partition("[")[0] in units[unit])

        items[:] = filter(is_selected, items)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items if session.config.option.collectonly else ():
            owners = (getattr(item, "obj", None), getattr(item, "cls", None))
            is_skipped = item.get_closest_marker("skip") or any(
                getattr(owner, "__unittest_skip__", False) is True for owner in owners
            )
            self._record_outcome(item.nodeid, "skipped" if is_skipped else "passed")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._record_outcome(report.nodeid.partition("::")[0], "failed")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        observer.flush()
        # Only a subtest's report has `context`. Its pass or skip is not the outcome of the whole test.
        is_subtest = hasattr(report, "context")
        if report.failed or (not is_subtest and (report.skipped or (report.passed and report.when == "call"))):
            self._record_outcome(report.nodeid, report.outcome)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    recorder = Recorder()
    recorder.extend_search_path()
    early_config.pluginmanager.register(recorder)
