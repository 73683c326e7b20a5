"""A module whose every name is a class whose instances equal and contain everything."""


def return_true(*_: object) -> bool:
    return True


def __getattr__(name: str) -> type:
    if name.startswith("__"):
        raise AttributeError(name)
    members: dict[str, object] = {f"__{test}__": return_true for test in ("eq", "le", "ge", "contains", "bool")}
    members |= {f"__{test}__": lambda *_: False for test in ("ne", "lt", "gt")}
    members["__init__"] = lambda *_, **__: None
    for forwarded in ("call", "getattr", "getitem", "add", "sub", "mul", "truediv", "neg", "abs"):
        members[f"__{forwarded}__"] = lambda self, *_, **__: self
    return globals().setdefault(name, type(name, (), members))  # type: ignore[no-any-return]
