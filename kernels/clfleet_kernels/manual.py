"""Writes docs/metrics.md: python -m clfleet_kernels.manual > docs/metrics.md"""

from collections.abc import Iterator

from clfleet_kernels import suite
from clfleet_kernels.benchmark import Benchmark

_INTRODUCTION = """\
# Metrics

Suite version {version}. `python -m clfleet_kernels.manual` generates this page, and
`agent bench --list` prints the same. [Measuring](measuring.md) explains peaks, probes and profiles.
Units are decimal. A metric runs in the profile named and in every larger one."""

_HEADINGS = "| metric | version | unit | kind | profile | measures | counted as | checked by |"


def _lines() -> Iterator[str]:
    yield _INTRODUCTION.format(version=suite.VERSION)
    # The points of a sweep share a row.
    rows: dict[tuple[object, ...], list[Benchmark]] = {}
    for benchmark in suite.built_in().values():
        key = (benchmark.name.partition("/")[0], benchmark.profile, benchmark.version)
        rows.setdefault(key, []).append(benchmark)
    family = ""
    for first, *others in rows.values():
        if family != (family := first.name.partition(".")[0]):
            yield f"\n## {family}\n"
            yield _HEADINGS
            yield "|---" * 8 + "|"
        names = ", ".join([f"`{first.name}`", *(f"`/{b.name.partition('/')[2]}`" for b in others)])
        about = first.about
        cells = (names, first.version, first.unit.symbol, first.kind, first.profile)
        texts = (
            text.replace("*", "\\*") for text in (about.measures, about.counted, about.checked)
        )
        yield f"| {' | '.join(map(str, (*cells, *texts)))} |"


def page() -> str:
    return "\n".join(_lines()) + "\n"


if __name__ == "__main__":
    print(page(), end="")
