"""Words and limits of the product's interface. Imports nothing, so that `--help` stays quick."""

PROFILES = ("quick", "standard", "full")
# Recorded for a run whose metrics were chosen by name.
CUSTOM_PROFILE = "custom"
DEVICE_TYPES = ("gpu", "cpu", "accelerator")
ROLES = ("agent", "viewer", "admin")
FORMATS = ("table", "json", "csv", "markdown")
# Worst first.
VERDICTS = ("broken", "regressed", "inconclusive", "improved", "fixed", "unchanged")
BAD_VERDICTS = VERDICTS[:2]
OPEN_TASK_STATES = ("waiting", "running")

# Keyed by their numbers in results.proto.
STATUS_WORDS = {1: "ok", 2: "unsupported", 3: "wrong", 4: "failed", 5: "timeout", 6: "crashed"}
BETTER_WORDS = {1: "higher", 2: "lower"}

HEADLINE_METRICS = (
    "compute.fp32",
    "compute.fp64",
    "memory.read",
    "memory.write",
    "memory.triad",
    "launch.roundtrip",
)

OLD_AFTER_DAYS = 30
EVIDENCE_DEVICES = 24
DRIVER_THRESHOLD_PCT, OUTLIER_THRESHOLD_PCT = 1.0, 3.0

DEFAULT_PORT, DEFAULT_WEB_PORT, DEFAULT_METRICS_PORT = 7470, 7471, 7472
MAX_NAME_CHARS = 200
MAX_TEXT_CHARS = 4000
MAX_REPEAT = 1000
MAX_MESSAGE_BYTES = 8 * 2**20
# An agent may send this many messages at once, and then so many a second. A large one counts as
# one for each of these bytes.
MESSAGE_BURST, MESSAGES_PER_S, MESSAGE_UNIT_BYTES = 2000, 50, 2**16
MAX_IMPORT_BYTES = 8 * 2**30
EXPORT_FORMATS = ("csv", "json", "jsonl", "parquet")


def metric_order(name: str) -> tuple[str, bool]:
    """For a stable sort: by family, with its sweeps last."""
    return name.partition(".")[0], "/" in name
