import os
import subprocess
from pathlib import Path


def test_adds(monkeypatch):
    monkeypatch.setenv("EXPECTED", "3")
    assert subprocess.check_output([os.environ["SUBMISSION"], "1", "2"], text=True) == "3\n"


def test_writes(tmp_path):
    subprocess.run([os.environ["SUBMISSION"], "--output", tmp_path / "sum", "40", "2"], check=True)
    assert (tmp_path / "sum").read_text() == Path("sum.txt").read_text()
