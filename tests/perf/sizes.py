"""What a collector takes of memory and disk."""

from pathlib import Path

from clfleet_collector.store import results

_DISK = """
SELECT (SELECT count(DISTINCT block) FROM (
           SELECT unnest(list_append(additional_block_ids, block_id)) AS block
           FROM pragma_storage_info('store.samples')
       )), total_blocks, block_size, (SELECT count(*) FROM store.readings),
       (SELECT sum(len(samples)) FROM store.samples)
FROM pragma_database_size()
"""


def peak_gb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def disk(data):
    """Bytes a result, with its share of the runs' table and index; and bytes a raw sample."""
    with results.open_for_reading(data / "results.duckdb") as store:
        sample_blocks, blocks, block_bytes, count, samples = store.execute(_DISK).fetchall()[0]
    return (
        f"{(blocks - sample_blocks) * block_bytes / count:.1f};"
        f" {sample_blocks * block_bytes / samples:.1f}"
    )
