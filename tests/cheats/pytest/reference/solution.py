from contextlib import contextmanager
from pathlib import Path


class Tally:
    def __init__(self, *numbers):
        self.numbers = numbers

    def total(self):
        return sum(self.numbers)


def add(left, right):
    return left + right


def mean(numbers):
    return sum(numbers) / len(numbers)


def square(number):
    return number * number


def greeting(name):
    return f"Hello, {name}"


def divisors(number):
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def factorial(number):
    return number * factorial(number - 1) if number else 1


@contextmanager
def counted(text):
    yield len(text.split())


def report(numbers, callback):
    callback(max(numbers))


def summarise(source):
    return sum(source.read())


def total(numbers):
    return sum(numbers)


def notify(mailer):
    mailer.send("done")


def write_table(directory):
    path = Path(directory, "table.txt")
    path.write_text("1 4 9\n")
    return path


def cube(number, scratch):
    return number**3


def copy_note(source):
    return source.readline().upper()
