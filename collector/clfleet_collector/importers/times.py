"""Times as people write them. What could mean two moments is an error."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from dateutil import parser

from clfleet_proto.errors import BadInput

_EPOCH = datetime.fromtimestamp(0, UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?![\d:])")
# Two defaults that differ in every part expose a date that lacks one.
_DEFAULTS = (datetime(2001, 1, 1), datetime(2002, 3, 3))  # noqa: DTZ001


def order_shown(texts: Iterable[str]) -> str:
    """`dmy` or `mdy`, if the dates allow only one of them."""
    shown = set()
    for found in filter(None, map(_DAY_AND_MONTH.search, texts)):
        if int(found[3]) > 12:
            shown.add("mdy")
        elif int(found[1]) > 12 or found[2] == ".":
            shown.add("dmy")
    return shown.pop() if len(shown) == 1 else ""


def unix_ms(text: str, order: str) -> int:
    try:
        moment = _moment(text, order)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        if not 1970 <= moment.year <= 2200:
            raise ValueError
    except ValueError, OverflowError:
        raise BadInput(f"time {text[:60]!r} is no date; write it like 2027-01-02T15:04Z") from None
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def _moment(text: str, order: str) -> datetime:
    if number := re.fullmatch(r"(\d{5}|\d{10}|\d{13})(?:[.,](\d+))?", text):
        amount = float(f"{number[1]}.{number[2] or 0}")
        if len(number[1]) == 5:
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(amount * 86400))
        return _EPOCH + timedelta(seconds=amount / 10 ** (len(number[1]) - 10))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    if found := _DAY_AND_MONTH.search(text):
        first, second = int(found[1]), int(found[3])
        if not order and first != second:
            raise BadInput(f"time {text!r} may be day or month first; give --dates dmy or mdy")
        if (second if order == "dmy" else first) > 12:
            raise BadInput(f"time {text!r} is not in the order {order} of the other dates")

    def zone(name: str | None, offset_s: int | None) -> int | None:
        if name and offset_s is None:
            raise BadInput(f"time {text!r} names a zone; write its offset, like +01:00")
        return offset_s

    # dateutil reads GMT+1 as POSIX does, an hour behind.
    plain = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)
    day_first = bool(found) and order == "dmy"
    one, other = (
        parser.parse(plain, default=default, dayfirst=day_first, tzinfos=zone)
        for default in _DEFAULTS
    )
    if one != other:
        raise ValueError
    return one
