"""Sizes as they stand in metric names, such as `memory.latency/4MiB`."""

_UNITS = {"GiB": 2**30, "MiB": 2**20, "KiB": 2**10, "B": 1}


def size_name(nbytes: int, gap: str = "") -> str:
    return next(
        f"{nbytes // size}{gap}{unit}" for unit, size in _UNITS.items() if nbytes % size == 0
    )


def size_of(name: str) -> int:
    """0 for what is no size."""
    unit = name.lstrip("0123456789")
    return int(name.removesuffix(unit) or 0) * _UNITS.get(unit, 0)
