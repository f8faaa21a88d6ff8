from hypothesis import given
from hypothesis import strategies as st

from clfleet_collector.service.clocks import true_time_ms
from clfleet_proto.v1.results_pb2 import Clock

NOW_MS = 1_800_000_000_000
errors = st.integers(-(10**12), 10**12)
ages = st.integers(0, 10**9)


@given(ages, errors, errors)
def test_within_a_boot_no_clock_error_moves_a_run(age_ms, error_then, error_now):
    started = Clock(unix_ms=NOW_MS - age_ms + error_then, boot_id="b", uptime_ms=5)
    sent = Clock(unix_ms=NOW_MS + error_now, boot_id="b", uptime_ms=5 + age_ms)
    assert abs(true_time_ms(started, sent, NOW_MS) - (NOW_MS - age_ms)) <= 5000


@given(ages, errors)
def test_across_a_reboot_a_steady_error_does_not(age_ms, error):
    started = Clock(unix_ms=NOW_MS - age_ms + error, boot_id="a")
    sent = Clock(unix_ms=NOW_MS + error, boot_id="b")
    assert abs(true_time_ms(started, sent, NOW_MS) - (NOW_MS - age_ms)) <= 5000


def test_a_good_clock_is_taken_at_its_word():
    assert (
        true_time_ms(Clock(unix_ms=NOW_MS - 900), Clock(unix_ms=NOW_MS - 40), NOW_MS)
        == NOW_MS - 900
    )
