"""Has the name of a module in the standard library."""


def is_open(day):
    return day != "Sunday"
