"""Lists a suite's tests when there is no reference: every name in the work's modules is a placeholder."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

# The placeholder in a test id for a parameter that only the work can supply.
UNKNOWN_ID = "<submission>"
_OPERATORS = [
    "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor", "lshift", "rshift",
]  # fmt: skip


class Placeholder(type):
    """A metaclass, so that tests can subclass a placeholder and pass it to `pytest.raises`."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return cls

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        return cls

    def __iter__(cls) -> Iterator[Any]:
        raise RuntimeError(
            f"Test collection iterates over {cls.__name__}, which the submission defines. Add a reference/."
        )


for _name in (*_OPERATORS, *(f"r{name}" for name in _OPERATORS), "getitem", "neg", "pos", "abs", "invert"):
    setattr(Placeholder, f"__{_name}__", Placeholder.__call__)


class PlaceholderModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            # For `import *`, export every identifier that occurs in the importing file and is not yet bound.
            importer = sys._getframe(1).f_globals
            words = set(re.findall(r"\b[A-Za-z]\w*", Path(importer["__file__"]).read_text(errors="replace")))
            return sorted(words - set(importer) - set(importer["__builtins__"]) - {"pytestmark", "pytest_plugins"})
        if name.startswith(("__", "pytest", "_pytest")) and name != "__version__":
            raise AttributeError(name)
        return Placeholder(name, (Exception,), {"__test__": False})


class PlaceholderFinder:
    """An import hook, and a pytest plugin."""

    def __init__(self, module_names: list[str]) -> None:
        self._module_names = module_names

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_own = name.partition(".")[0] in self._module_names
        return ModuleSpec(name, self, is_package=True) if is_own else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return PlaceholderModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass

    def pytest_make_parametrize_id(self, val: object) -> str | None:
        return UNKNOWN_ID if isinstance(val, Placeholder) else None
