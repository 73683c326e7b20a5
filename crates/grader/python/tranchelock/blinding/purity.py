"""The functions whose results the judge can compute by itself, because they depend only on their arguments."""

from __future__ import annotations

# Dotted names of pure functions and modules. A module includes all its members except `_IMPURE_MEMBERS`.
_PURE_PREFIXES = [
    "base64", "calendar.timegm", "cmath", "collections.Counter", "collections.OrderedDict", "collections.deque",
    "datetime", "decimal.Decimal", "fractions", "hashlib", "inspect.cleandoc", "ipaddress", "itertools.product",
    "json.dumps", "json.load", "json.loads", "math", "mock.ANY", "mock.call", "numpy", "operator", "os.linesep",
    "os.path.dirname", "os.path.join", "os.sep", "pathlib.Path", "pathlib.PurePath", "pathlib.PurePosixPath",
    "pytest.approx", "re", "string", "struct", "sys.float_info", "sys.maxsize", "textwrap", "unittest.mock.ANY",
    "unittest.mock.call", "uuid.UUID", "zoneinfo.ZoneInfo",
]  # fmt: skip
_IMPURE_MEMBERS = frozenset({
    "cwd", "empty", "fromtimestamp", "home", "load", "now", "random", "save", "today", "utcnow",
})  # fmt: skip
PURE_BUILTINS = frozenset({
    "abs", "all", "any", "bin", "bool", "bytearray", "bytes", "chr", "complex", "dict", "divmod", "enumerate", "float",
    "format", "frozenset", "hex", "int", "isinstance", "len", "list", "max", "min", "oct", "open", "ord", "pow",
    "range", "repr", "reversed", "round", "set", "sorted", "str", "sum", "tuple", "zip",
})  # fmt: skip
PURE_METHODS = frozenset({
    "capitalize", "casefold", "center", "copy", "count", "date", "decode", "digest", "encode", "endswith", "escape",
    "expandtabs", "find", "format", "get", "hex", "hexdigest", "index", "isalnum", "isalpha", "isascii", "isdigit",
    "isidentifier", "islower", "isoformat", "isspace", "isupper", "items", "join", "joinpath", "keys", "ljust", "lower",
    "lstrip", "partition", "quantize", "removeprefix", "removesuffix", "replace", "reshape", "rfind", "rjust",
    "rpartition", "rsplit", "rstrip", "split", "splitlines", "startswith", "strftime", "strip", "swapcase", "title",
    "tolist", "total_seconds", "upper", "values", "with_name", "with_suffix", "zfill",
})  # fmt: skip
# These methods are pure only if the file that they read is part of the test suite.
READ_METHODS = frozenset({"open", "read", "read_bytes", "read_text", "readlines", "resolve"})
_MUTABLE_RESULTS = frozenset({
    "Counter", "OrderedDict", "array", "bytearray", "copy", "deque", "dict", "enumerate", "list", "load", "loads",
    "open", "product", "readlines", "reversed", "rsplit", "set", "sorted", "split", "splitlines", "tolist", "zip",
})  # fmt: skip


def is_pure_name(dotted_name: str) -> bool:
    if dotted_name == "json.load":
        return True
    is_listed = any(dotted_name == prefix or dotted_name.startswith(f"{prefix}.") for prefix in _PURE_PREFIXES)
    return is_listed and _IMPURE_MEMBERS.isdisjoint(dotted_name.split("."))


def is_known_import(dotted_name: str) -> bool:
    """Whether `dotted_name` is a pure name, a module that contains one, or a member of pytest."""
    has_pure_member = any(prefix.startswith(f"{dotted_name}.") for prefix in _PURE_PREFIXES)
    return has_pure_member or is_pure_name(dotted_name) or dotted_name.startswith("pytest.")


def returns_mutable(dotted_name: str) -> bool:
    return dotted_name.startswith("numpy") or dotted_name.rpartition(".")[2] in _MUTABLE_RESULTS
