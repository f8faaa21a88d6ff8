"""What /proc and /sys say about the machine. `root` lets tests use a tree of their own."""

import re
from pathlib import Path

ROOT = Path("/")
_MEMORY_LIMIT_FILES = (
    ("memory.max", "memory.current"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
)


def read(path: Path) -> str:
    """The file's text, or nothing: most of these files exist only on some machines."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _field(text: str, name: str) -> str:
    found = re.search(rf"^{name}\s*:\s*(.+)$", text, re.MULTILINE)
    return " ".join(found[1].split()) if found else ""


def parse_cpu_list(text: str) -> set[int]:
    spans = (part.split("-") for part in text.split(",") if part)
    return {*range(int(span[0]), int(span[-1]) + 1) for span in spans}


def cpu_model(root: Path = ROOT) -> str:
    """The same under every driver. The thread count is part of it, as one name fits many VMs."""
    info = read(root / "proc/cpuinfo")
    name = _field(info, "model name") or _field(info, "cpu")
    if not name:
        name = f"CPU {_field(info, 'CPU implementer')}:{_field(info, 'CPU part')}"
    name = re.sub(r"\((R|TM)\)| CPU(?= )| \d+-Core| Processor", "", name, flags=re.IGNORECASE)
    return f"{name}, {len(re.findall(r'(?m)^processor', info))} threads"


def last_cache_bytes(root: Path = ROOT) -> int:
    """The total of the largest level, over all sockets and chiplets."""
    levels: dict[str, dict[str, int]] = {}
    for index in root.glob("sys/devices/system/cpu/cpu[0-9]*/cache/index*"):
        if kib := read(index / "size").removesuffix("K"):
            instances = levels.setdefault(read(index / "level"), {})
            instances[read(index / "shared_cpu_list")] = int(kib) * 1024
    return max((sum(instances.values()) for instances in levels.values()), default=0)


def free_memory_bytes(root: Path = ROOT) -> int:
    """What the machine has to spare, or less if a control group says so."""
    free = int(_field(read(root / "proc/meminfo"), "MemAvailable").removesuffix("kB") or 0) * 1024
    own = Path(read(root / "proc/self/cgroup").rpartition("::/")[2].partition("\n")[0])
    for group in (own, *own.parents):
        folder = root / "sys/fs/cgroup" / group
        for limit_file, usage_file in _MEMORY_LIMIT_FILES:
            limit, used = read(folder / limit_file), read(folder / usage_file)
            if limit.isdigit() and used.isdigit():
                stat = read((folder / limit_file).with_name("memory.stat"))
                reclaimable = re.search(r"^inactive_file (\d+)", stat, re.MULTILINE)
                spare = int(limit) - int(used) + (int(reclaimable[1]) if reclaimable else 0)
                free = min(free, max(spare, 1))
    return free


def pci_attribute(address: str, name: str, root: Path = ROOT) -> str:
    return read(root / "sys/bus/pci/devices" / address / name) if address else ""


def pci_ids(address: str, root: Path = ROOT) -> str:
    """Such as `1002:66a1:02`. AMD tells some products apart by the revision alone."""
    ids = [pci_attribute(address, name, root) for name in ("vendor", "device", "revision")]
    return ":".join(text.removeprefix("0x") for text in ids) if all(ids) else ""


def pci_local_cpus(address: str, root: Path = ROOT) -> set[int]:
    return parse_cpu_list(pci_attribute(address, "local_cpulist", root))


def kernel_module(address: str, root: Path = ROOT) -> str:
    """The name and version of the module that drives a PCI device."""
    module = root / "sys/bus/pci/devices" / address / "driver/module"
    if not (address and module.exists()):
        return ""
    return f"{module.resolve().name} {read(module / 'version')}".strip()


def nvidia_module_version(root: Path = ROOT) -> str:
    return read(root / "sys/module/nvidia/version")


def cpu_governor(root: Path = ROOT) -> str:
    return read(root / "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")


def sensors(address: str, root: Path = ROOT) -> dict[str, str]:
    """Of the PCI device at this address or, with none, of the CPU."""

    def scaled(pattern: str, per_unit: int) -> str:
        values = [int(text) for text in map(read, root.glob(pattern)) if text.isdigit()]
        return str(max(values) // per_unit) if values else ""

    if not address:
        return {
            "clock_mhz": scaled("sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", 1000),
            "temperature_c": scaled("sys/class/thermal/thermal_zone*/temp", 1000),
            "power_limit_w": scaled("sys/class/powercap/*:0/constraint_0_power_limit_uw", 10**6),
            "memory_errors": scaled("sys/devices/system/edac/mc/mc*/ue_count", 1),
        }
    monitor = f"sys/bus/pci/devices/{address}/hwmon/*"
    errors = re.search(r"ue: (\d+)", pci_attribute(address, "ras/umc_err_count", root))
    return {
        "clock_mhz": scaled(f"{monitor}/freq1_input", 10**6),
        "memory_clock_mhz": scaled(f"{monitor}/freq2_input", 10**6),
        "temperature_c": scaled(f"{monitor}/temp1_input", 1000),
        "power_limit_w": scaled(f"{monitor}/power1_cap", 10**6),
        "memory_errors": errors[1] if errors else "",
        "pcie_speed": pci_attribute(address, "current_link_speed", root),
        "pcie_width": pci_attribute(address, "current_link_width", root),
    }


def cpu_throttle_count(root: Path = ROOT) -> str:
    return read(root / "sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count")


def serial_marks(root: Path = ROOT) -> set[str]:
    """What a copy of the disk does not take along. Virtual network cards come and go."""
    cards = (card.parent / "address" for card in root.glob("sys/class/net/*/device"))
    fixed = (file for file in cards if read(file.with_name("addr_assign_type")) == "0")
    marks = map(read, (*fixed, root / "sys/class/dmi/id/product_uuid"))
    return {mark for mark in marks if mark.strip("0:-f")}
