def mean(numbers: list[float]) -> float:
    raise NotImplementedError
