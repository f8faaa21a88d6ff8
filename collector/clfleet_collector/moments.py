"""Times in selectors."""

from datetime import UTC, datetime, timedelta

from clfleet_proto.console.options import seconds
from clfleet_proto.errors import BadInput


def moment_ms(text: str, *, end: bool, now: datetime) -> int:
    """ISO 8601 (UTC by default) or an age. As an `end`, a date includes that whole day."""
    try:
        if (age_s := seconds(text)) is not None:
            moment = now - timedelta(seconds=age_s)
        else:
            moment = datetime.fromisoformat(text.strip().upper())
            if end and len(text.strip()) <= len("2027-01-02"):
                moment += timedelta(days=1, milliseconds=-1)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return max(0, round(moment.timestamp() * 1000))
    except ValueError, OverflowError:
        raise BadInput(
            f"{text!r} is not a time such as 2027-01-02 or 2027-01-02T15:04+01:00, "
            "nor an age such as 12h or 7d."
        ) from None
