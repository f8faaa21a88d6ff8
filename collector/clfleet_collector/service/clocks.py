"""When a run was made, by the collector's clock."""

from clfleet_proto.v1.results_pb2 import Clock

# Within this, a difference is as likely the message's delay as the agent's error.
_TOLERANCE_MS = 5000


def true_time_ms(started: Clock, sent: Clock, received_ms: int) -> int:
    """Go back from the arrival by the run's age, as the agent's steadiest clock gives it."""
    if started.boot_id and started.boot_id == sent.boot_id:
        age_ms = sent.uptime_ms - started.uptime_ms
    else:
        age_ms = sent.unix_ms - started.unix_ms
    # A negative age means that the clock was reset in between; then the start is the better bet.
    estimate_ms = received_ms - age_ms if age_ms >= 0 else min(started.unix_ms, received_ms)
    if abs(estimate_ms - started.unix_ms) <= _TOLERANCE_MS:
        return started.unix_ms
    return max(estimate_ms, 0)
