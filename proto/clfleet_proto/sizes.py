"""Sizes as they stand in metric names, such as `memory.latency/4MiB`."""

_UNITS = {"GiB": 2**30, "MiB": 2**20, "KiB": 2**10, "B": 1}


def size_name(nbytes: int) -> str:
    return next(f"{nbytes // size}{unit}" for unit, size in _UNITS.items() if nbytes % size == 0)


def size_of(name: str) -> int:
    unit = name.lstrip("0123456789")
    return int(name.removesuffix(unit)) * _UNITS[unit]
