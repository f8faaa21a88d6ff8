"""Reading the system, from trees of the tests' own."""

import pytest

from clfleet_agent.linux import hardware, registry


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return root


@pytest.mark.parametrize(
    "text", ["liba.so", "liba.so\n", "liba.so\r\n", "\ufeffliba.so", "\n liba.so \n\n"]
)
def test_an_icd_file_as_editors_save_it(tmp_path, text):
    (found,) = registry.registrations([tree(tmp_path, {"a.icd": text}) / "a.icd"], {})
    assert found.library == "liba.so"


@pytest.mark.parametrize("content", [b"", "liba.so".encode("utf-16")])
def test_an_icd_file_that_names_nothing_says_so(tmp_path, content):
    (found,) = registry.registrations([tree(tmp_path, {"a.icd": content}) / "a.icd"], {})
    assert (found.library, found.fault) == ("", "does not name a library in plain UTF-8 text")


def test_the_loaders_variables(tmp_path):
    def libraries(**environ):
        return [entry.library for entry in registry.registrations([], environ)]

    folder = str(tree(tmp_path, {"a.icd": "liba.so", "b.icd": "libb.so", "notes.txt": "libc.so"}))
    assert libraries(OCL_ICD_VENDORS=folder) == ["liba.so", "libb.so"]
    assert libraries(OPENCL_VENDOR_PATH=folder, OCL_ICD_VENDORS="b.icd") == ["libb.so"]
    assert libraries(OCL_ICD_VENDORS="libz.so") == ["libz.so"]
    both = libraries(OCL_ICD_VENDORS=folder, OCL_ICD_FILENAMES="libb.so:libn.so:")
    assert both == ["libb.so", "libn.so", "liba.so"]


@pytest.mark.parametrize(
    ("info", "model"),
    [
        (
            "model name\t: Intel(R) Xeon(R) CPU  E5-2680 v4 @ 2.40GHz",
            "Intel Xeon E5-2680 v4 @ 2.40GHz",
        ),
        ("model name\t: AMD EPYC 7763 64-Core Processor\ncpu family : 25", "AMD EPYC 7763"),
        ("CPU implementer\t: 0x41\nCPU part\t: 0xd0c", "CPU 0x41:0xd0c"),
        ("cpu\t\t: POWER9, altivec supported", "POWER9, altivec supported"),
    ],
)
def test_cpu_models(tmp_path, info, model):
    root = tree(tmp_path, {"proc/cpuinfo": f"processor\t: 0\n{info}\n\nprocessor\t: 1\n{info}\n"})
    assert hardware.cpu_model(root) == f"{model}, 2 threads"


def test_the_last_cache_counts_each_chiplet_once(tmp_path):
    files = {}
    for cpu in range(4):
        for level, size, shared in ((2, "1024K", cpu), (3, "32768K", cpu // 2)):
            index = f"sys/devices/system/cpu/cpu{cpu}/cache/index{level}"
            files |= {f"{index}/level": str(level), f"{index}/size": size}
            files[f"{index}/shared_cpu_list"] = str(shared)
    assert hardware.last_cache_bytes(tree(tmp_path, files)) == 64 * 2**20


def test_free_memory_respects_a_parent_control_group(tmp_path):
    root = tree(
        tmp_path, {"proc/meminfo": "MemAvailable:  8000 kB\n", "proc/self/cgroup": "0::/a/b\n"}
    )
    assert hardware.free_memory_bytes(root) == 8_192_000
    limits = {"b/memory.max": "max", "memory.max": "5000", "memory.current": "3000"}
    tree(root / "sys/fs/cgroup/a", limits | {"memory.stat": "anon 1\ninactive_file 500\n"})
    assert hardware.free_memory_bytes(root) == 2500


def test_cpu_lists():
    assert hardware.parse_cpu_list("0-2,8,10-11") == {0, 1, 2, 8, 10, 11}
    assert hardware.parse_cpu_list("") == set()
