"""Names that must differ."""

import itertools
from collections.abc import Container


def free_name(wanted: str, taken: Container[str], stem: str = "", first: int = 2) -> str:
    """The wanted one, else the stem with a number. `taken` may be in lower case, to match any."""
    numbered = (f"{stem or wanted + '-'}{number}" for number in itertools.count(first))
    names = itertools.chain([wanted], numbered)
    return next(name for name in names if name not in taken and name.lower() not in taken)
