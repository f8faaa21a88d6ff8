"""A store's schema is a folder of numbered .sql files, and its version the last one applied."""

from pathlib import Path

from clfleet_proto.errors import BadInput


def pending(schema: Path, version: int, store: Path) -> list[tuple[int, str]]:
    """The steps still to take, each as its version and its SQL."""
    steps = [(int(file.name.partition("_")[0]), file) for file in sorted(schema.glob("*.sql"))]
    if version > steps[-1][0]:
        raise BadInput(f"{store} is of a newer clfleet (schema {version}); upgrade this one")
    return [(number, file.read_text()) for number, file in steps if number > version]
