import asyncio
import functools
import logging
import os
import queue
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SETTINGS = {"tax": 20}
_orders = queue.Queue()


def echo(value):
    return value


def call(function, *arguments, **keywords):
    return function(*arguments, **keywords)


def sort_in_place(rows):
    for row in rows:
        row.sort()
    rows.sort()
    return rows


def tax():
    return SETTINGS["tax"]


def running_total():
    total = 0
    while (amount := (yield total)) is not None:
        total += amount
    return total


def evens(numbers):
    return (number for number in numbers if number % 2 == 0)


def retry(times):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*arguments):
            for _ in range(times - 1):
                try:
                    return function(*arguments)
                except ConnectionError:
                    continue
            return function(*arguments)

        return wrapper

    return decorate


def charge(gateway, cents):
    gateway.last = cents
    return gateway.charge(cents, currency="EUR")


def greet():
    print("Hello,", input())
    print("careful", file=sys.stderr)
    logging.getLogger("shop").info("greeted %d", 1)
    warnings.warn("use welcome", DeprecationWarning, stacklevel=2)


def surroundings():
    return os.environ.get("SHOP_MODE"), time.time(), sys.argv


def shout(source, target):
    Path(target).write_text(Path(source).read_text().upper())
    Path(f"{target}.log").write_text("done")


def leave(status):
    sys.exit(status)


async def fetch(get, key):
    await asyncio.sleep(0)
    return await get(key)


async def countdown(start):
    for number in range(start, 0, -1):
        yield number


def in_parallel(function, values):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, values))


def place_order(order):
    _orders.put(order)


def await_order():
    return _orders.get()
