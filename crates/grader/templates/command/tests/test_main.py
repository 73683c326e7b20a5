import os
import subprocess


def run_submission(*arguments):
    return subprocess.run([os.environ["SUBMISSION"], *arguments], capture_output=True, text=True, check=False)


def test_main_sums_arguments():
    assert run_submission("1", "2", "-7").stdout == "-4\n"


def test_main_rejects_non_integer():
    assert run_submission("one").returncode == 2
