import copy
import json
import shutil
from pathlib import Path

import pytest

from clfleet_kernels import lock, manual, suite
from clfleet_kernels.families import reductions
from clfleet_proto.vocabulary import HEADLINE_METRICS


def test_the_lock_file_is_current():
    locked = json.loads(lock.LOCK_FILE.read_text())
    assert lock.current() == locked, "see `python -m clfleet_kernels.lock --help`"


def test_the_metrics_page_is_current():
    page = Path(__file__).parents[2] / "docs/metrics.md"
    assert page.read_text() == manual.page(), "python -m clfleet_kernels.manual > docs/metrics.md"


def test_names_are_unique_and_quick_has_the_headlines():
    declared = [b for family in suite.built_in_families() for b in family.BENCHMARKS]
    assert len(declared) == len(suite.built_in())
    assert {b.name for b in declared if b.profile == "quick"} >= set(HEADLINE_METRICS)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "matters"),
    [
        (".cl", "reach /= 2", "reach >>= 1", True),
        (".py", "work=words * 4", "work=words * 8", True),
        (".cl", "// Sums of", "// The sums of", False),
        (".cl", "    const uint me", "\n\tconst  uint me", False),
        (".py", "Reductions and scan", "Sums", False),
        (".py", "every group's sum", "each sum", False),
    ],
)
def test_the_digest_follows_code_and_not_prose(tmp_path, suffix, old, new, matters):
    for source in (reductions.SOURCE, reductions.__file__):
        shutil.copy(source, tmp_path)
    module = tmp_path / "reductions.py"
    before, edited = lock.digest(module), module.with_suffix(suffix)
    assert old in edited.read_text()
    edited.write_text(edited.read_text().replace(old, new))
    assert (lock.digest(module) != before) == matters


def test_the_digest_follows_the_code_that_a_family_borrows(tmp_path):
    shutil.copytree(reductions.SOURCE.parent, tmp_path, dirs_exist_ok=True)
    before = {name: lock.digest(tmp_path / f"{name}.py") for name in ("streams", "reductions")}
    with (tmp_path / "working_set.cl").open("a") as kernel:
        kernel.write("#define OTHER 1")
    assert [n for n in before if lock.digest(tmp_path / f"{n}.py") != before[n]] == ["streams"]


def test_changed_code_needs_a_new_version_and_that_a_new_suite():
    def objections(same=False):
        return " ".join(lock.objections(locked, now, same_measurement=same))

    locked = lock.current()
    now = copy.deepcopy(locked)
    now["families"]["reductions"]["digest"] = "other"
    assert "reductions changed" in objections()
    assert not objections(same=True)
    now["families"]["reductions"]["versions"]["scan.local"] += 1
    assert "raise VERSION" in objections()
    now["suite"] = "next"
    assert not objections()
