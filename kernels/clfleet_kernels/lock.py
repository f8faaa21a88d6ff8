"""suite.lock ties each metric's version to a digest of the code that defines it.

    python -m clfleet_kernels.lock [--same-measurement]

rewrites the file. It refuses if code changed and the versions did not, unless told that the change
cannot move any value.
"""

import ast
import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from clfleet_kernels import families, suite

LOCK_FILE = Path(__file__).with_name("suite.lock")
type Lock = dict[str, Any]


def _tokens(node: ast.AST) -> Iterator[str]:
    """A module's code, less its prose and layout, and alike in every version of Python."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_about = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "About"
    if is_docstring or is_about or isinstance(node, ast.Import | ast.ImportFrom | ast.JoinedStr):
        return
    yield type(node).__name__
    for name, value in ast.iter_fields(node):
        if isinstance(value, str | int | float) and name != "kind":
            yield repr(value)
    for child in ast.iter_child_nodes(node):
        yield from _tokens(child)


def _code(module: Path) -> Iterator[str]:
    kernel, tree = module.with_suffix(".cl"), ast.parse(module.read_text())
    yield from _tokens(tree)
    if kernel.exists():
        yield from re.findall(r"\w+|\S", re.sub(r"//.*", "", kernel.read_text()))
    for node in (node for node in tree.body if isinstance(node, ast.ImportFrom)):
        package, _, name = (node.module or "").rpartition(".")
        if package == families.__name__:
            yield from _code(module.with_stem(name))


def digest(module: Path) -> str:
    """Of a family's module, the .cl file beside it, and the other families that it draws on."""
    return hashlib.sha256(" ".join(_code(module)).encode()).hexdigest()[:16]


def current() -> Lock:
    return {
        "suite": suite.VERSION,
        "families": {
            module.__name__.rpartition(".")[2]: {
                "digest": digest(Path(str(module.__file__))),
                "versions": {benchmark.name: benchmark.version for benchmark in module.BENCHMARKS},
            }
            for module in suite.built_in_families()
        },
    }


def objections(locked: Lock, now: Lock, *, same_measurement: bool) -> Iterator[str]:
    def versions(lock: Lock) -> dict[str, int]:
        return {m: v for f in lock["families"].values() for m, v in f["versions"].items()}

    if versions(locked) != versions(now) and locked["suite"] == now["suite"]:
        yield "the metrics or their versions changed: raise VERSION in suite.py"
    for name, family in now["families"].items():
        was = locked["families"].get(name, family)
        raised = any(family["versions"].get(m, v) > v for m, v in was["versions"].items())
        if was["digest"] != family["digest"] and not raised and not same_measurement:
            yield f"{name} changed: raise the version of each metric whose value can move"


@click.command(help=__doc__)
@click.option("--same-measurement", is_flag=True, help="The change cannot move any value.")
def main(same_measurement: bool) -> None:
    now = current()
    locked = json.loads(LOCK_FILE.read_text()) if LOCK_FILE.exists() else now
    if found := list(objections(locked, now, same_measurement=same_measurement)):
        raise click.ClickException("; ".join(found))
    LOCK_FILE.write_text(json.dumps(now, indent=1) + "\n")


if __name__ == "__main__":
    main()
