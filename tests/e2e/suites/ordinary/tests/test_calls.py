import asyncio
import inspect
import io
import json
import logging
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
from helpers import Gateway
from shop import tools


def test_generators():
    total = tools.running_total()
    assert inspect.isgenerator(total)
    assert (next(total), total.send(2), total.send(3)) == (0, 2, 5)
    with pytest.raises(StopIteration) as end:
        next(total)
    assert end.value.value == 5
    assert list(tools.evens(number for number in range(5))) == [0, 2, 4]


def test_callbacks(basket):
    seen = []
    basket.listeners.append(seen.append)
    basket.add("jam")
    assert seen == ["jam"]
    assert tools.call(lambda: tools.call(lambda: 7)) == 7
    assert tools.call(sorted, ["b", "A"], key=str.lower) == ["A", "b"]


def test_the_tests_own_exception_comes_back_as_itself():
    class OutageError(ConnectionError):
        pass

    error, attempts = OutageError(), []

    @tools.retry(3)
    def connect():
        attempts.append(1)
        raise error

    with pytest.raises(OutageError) as caught:
        connect()
    assert (caught.value, len(attempts), connect.__name__) == (error, 3, "connect")


def test_library_exceptions():
    with pytest.raises(json.JSONDecodeError) as caught:
        tools.call(json.loads, "[1,")
    assert caught.value.pos == 3
    with pytest.raises(FileNotFoundError, match="No such file or directory: 'absent'"):
        tools.shout("absent", "unused")
    with pytest.raises(SystemExit) as left:
        tools.leave(3)
    assert left.value.code == 3


def test_fakes_and_mocks():
    gateway = Gateway()
    assert tools.charge(gateway, 5) == 1
    assert (gateway.charges, gateway.last) == ([(5, "EUR")], 5)
    double = mock.MagicMock(**{"charge.return_value": "ok"})
    assert tools.charge(double, 6) == "ok"
    double.charge.assert_called_once_with(6, currency="EUR")
    stream = io.StringIO()
    tools.call(json.dump, [1], stream)
    assert stream.getvalue() == "[1]"


def test_output_logs_and_warnings(capsys, caplog, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("Ada\n"))
    with caplog.at_level(logging.INFO), pytest.deprecated_call(match="use welcome"):
        tools.greet()
    assert capsys.readouterr() == ("Hello, Ada\n", "careful\n")
    assert caplog.messages == ["greeted 1"]


def test_variables_and_patched_libraries(monkeypatch):
    monkeypatch.setenv("SHOP_MODE", "sale")
    monkeypatch.setattr(sys, "argv", ["shop", "-v"])
    with mock.patch("time.time", return_value=12.0):
        assert tools.surroundings() == ("sale", 12.0, ["shop", "-v"])
    monkeypatch.undo()
    mode, now, _ = tools.surroundings()
    assert mode is None
    assert now > 12


def test_a_patched_function_of_the_submission():
    with mock.patch("shop.tools.tax", return_value=0):
        assert tools.tax() == 0
    assert tools.tax() == 20


def test_files(tmp_path, monkeypatch):
    tools.shout(Path(__file__).parent / "data/order.txt", tmp_path / "loud.txt")
    assert (tmp_path / "loud.txt").read_text() == "GREEN TEA\n"
    assert (tmp_path / "loud.txt.log").read_text() == "done"
    monkeypatch.chdir(tmp_path)
    for text in ("ab", "cd"):
        Path("in.txt").write_text(text)
        tools.shout("in.txt", "out.txt")
        assert Path("out.txt").read_text() == text.upper()


def test_a_file_that_the_test_holds_open():
    with tempfile.NamedTemporaryFile("w+") as file:
        print("tea", file=file, flush=True)
        tools.shout(file.name, file.name)
        file.seek(0)
        assert file.read() == "TEA\n"


def test_coroutines():
    async def get(key):
        await asyncio.sleep(0)
        return key * 2

    async def main():
        both = await asyncio.gather(tools.fetch(get, 1), tools.fetch(get, 2))
        return both, [number async for number in tools.countdown(2)]

    assert asyncio.run(main()) == ([2, 4], [2, 1])


def test_threads():
    assert tools.in_parallel(lambda number: number + 1, range(20)) == list(range(1, 21))
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(tools.await_order)
        tools.place_order("tea")
        assert waiting.result() == "tea"
