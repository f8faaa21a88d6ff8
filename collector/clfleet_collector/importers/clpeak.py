"""clpeak's text, XML, JSON and CSV, of versions 1 and 2, as rows of the results table."""

import csv
import io
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from xml.etree import ElementTree

from clfleet_proto.errors import BadInput

# In the words of clpeak's own JSON. `card` tells apart devices that it gives one name.
type Entry = dict[str, str]

_READING = ("platform", "device", "driver", "test", "metric")
# The headings of the text whose names in the other formats are not simply their words.
_TESTS = {
    "mixed_precision_compute_fp16xfp16_fp32": "mixed_precision_compute",
    "integer_compute_fast_24bit": "integer_compute_fast",
    "integer_char_8bit_compute": "integer_compute_char",
    "integer_short_16bit_compute": "integer_compute_short",
    "int8_dot_product_compute": "integer_compute_int8_dp",
}
_SYSTEM = re.compile(r" \((Linux[^()]*|Win\d+|Macintosh|Android|FreeBSD)\)$")
_MAPPINGS = ("enqueuemapbuffer", "enqueueunmap")
# A map that seems this much faster than any copy has moved nothing.
_ZERO_COPY_RATIO = 20


def _name(words: str) -> str:
    words = re.sub(r"\((for read|after write)\)", "", words.lower()).replace("non-b", "nonb")
    return re.sub(r"[^a-z0-9]+", "_", words).strip("_")


def _text(text: str) -> Iterator[Entry]:
    at = {"backend": "OpenCL", "format_version": "1", "platform": ""}
    cards: Counter[str] = Counter()
    for line in map(str.strip, text.splitlines()):
        key, colon, rest = (part.strip() for part in line.partition(":"))
        if key == "Backend":
            at |= {"backend": rest, "format_version": "2", "device": ""}
        elif colon and re.fullmatch(r"Platform( \d+)?", key):
            at |= {"platform": rest, "device": ""}
            cards.clear()
        elif colon and re.fullmatch(r"Device( \d+)?", key):
            at |= {"device": rest, "card": str(cards[rest]), "driver": "", "test": ""}
            cards[rest] += 1
        elif key == "Driver version":
            at["driver"] = _SYSTEM.sub("", rest)
        elif not at.get("device"):
            continue
        elif not colon and (heading := re.fullmatch(r"(.+) \((\w+)\)", line)):
            at |= {"test": _TESTS.get(_name(heading[1]), _name(heading[1])), "unit": heading[2]}
        elif key == "Kernel launch latency" and rest:
            yield at | {"test": _name(key), "metric": "", "unit": "us", "value": rest.split()[0]}
        elif at["test"] and re.fullmatch(r"-?(\d[\d.e+]*|inf|nan|1\.#\w+)", rest):
            yield at | {"metric": _name(key), "value": rest}


def _xml(text: str) -> Iterator[Entry]:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise BadInput(f"its XML is cut short or damaged: {error}") from None
    for run in root.iter("run"):
        for test in run.iter("test"):
            at = root.attrib | run.attrib | test.attrib | {"test": test.get("name", "")}
            for leaf in test.iter("metric"):
                yield at | leaf.attrib | {"metric": leaf.get("name", ""), "value": leaf.text or ""}
    for platform in root.iter("platform"):
        for device in platform.iter("device"):
            at = {"platform": platform.get("name", ""), "device": device.get("name", "")}
            at["driver"] = device.get("driver_version", "")
            for test in device:
                for leaf in list(test) or [test]:
                    names = {"test": test.tag, "metric": leaf.tag * (leaf is not test)}
                    if value := (leaf.text or "").strip():
                        yield at | test.attrib | names | {"value": value}


def _json(text: str) -> Iterator[Entry]:
    try:
        # clpeak prints what C++ makes of an infinity, which is not JSON.
        found = json.loads(re.sub(r'("value":\s*)(-?(?:inf|nan))\b', r'\1"\2"', text))
        whole = found if isinstance(found, dict) else {"entries": found}
        for entry in whole["entries"]:
            version = {"format_version": whole.get("format_version", 1)}
            yield {key: str(value) for key, value in (version | entry).items() if value is not None}
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(f"its JSON is cut short or damaged: {error}") from None


def _csv(text: str) -> Iterator[Entry]:
    text = text[_csv_start(text) :]
    delimiter = max(",;\t|", key=text.partition("\n")[0].count)
    reader = csv.DictReader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        entry = {_name(key): cell.strip() for key, cell in row.items() if key and cell}
        if entry.get("test", "test").lower() != "test":
            value = entry.get("value", "")
            # A spreadsheet may have saved it with a decimal comma, or with grouped digits.
            value = re.sub(r"[,.\s](?=.*[,.])", "", value).replace(",", ".")
            yield entry | {"value": value}


def _csv_start(text: str) -> int | None:
    header = r"^(?!.*model)(?=.*platform)(?=.*device)(?=.*test)(?=.*metric)(?=.*value)[^{\[<]"
    return found.start() if (found := re.search(header, text, re.I | re.M)) else None


def reader_for(head: str) -> Callable[[str], Iterator[Entry]] | None:
    """By how a file begins."""
    if head.startswith("<") and "<clpeak" in head:
        return _xml
    if head.startswith(("{", "[")) and re.search(r'"(clpeak_version|test)"\s*:', head):
        return None if re.search(r'"model"\s*:', head, re.IGNORECASE) else _json
    if re.search(r"^\s*Device( \d+)?:.*\s*Driver version", head, re.MULTILINE):
        return _text
    return None if _csv_start(head[:2048]) is None else _csv


def _number(entry: Entry) -> float:
    try:
        return float(entry["value"])
    except ValueError:
        return math.nan


def _outcome(entry: Entry, fastest_copy: float) -> tuple[str, str]:
    value, status = _number(entry), entry.get("status", "ok").lower()
    if status != "ok":
        return "failed" if status == "error" else "unsupported", entry.get("reason", status)
    if entry["metric"] in _MAPPINGS and not 0 < value < _ZERO_COPY_RATIO * fastest_copy:
        return "unsupported", "zero-copy: nothing moved"
    return ("ok", "") if 0 < value < math.inf else ("failed", f"clpeak printed {entry['value']!r}")


def rows(entries: Iterable[Entry]) -> list[dict[str, str]]:
    devices: defaultdict[tuple[str, str, int], list[Entry]] = defaultdict(list)
    seen: Counter[tuple[str, ...]] = Counter()
    for given in entries:
        entry = dict.fromkeys((*_READING, "unit", "value"), "") | given
        if entry.get("backend", "OpenCL").lower() == "opencl":
            # Where cards are not numbered, a reading that comes again is the next card's.
            reading = tuple(entry[key] for key in _READING)
            card = int(entry.get("card", seen[reading]))
            devices[entry["platform"], entry["device"], card].append(entry)
            seen[reading] += 1
    if not devices:
        raise BadInput("it has no OpenCL results")
    found = []
    for (platform, model, card), own in devices.items():
        copies = (_number(e) for e in own if e["metric"].startswith(("enqueuew", "enqueuer")))
        fastest_copy = max(copies, default=math.inf)
        for entry in own:
            status, reason = _outcome(entry, fastest_copy)
            found.append(
                {
                    "device": f"gpu{card}" if (platform, model, 1) in devices else "",
                    "model": model,
                    "platform": platform,
                    "driver": entry["driver"],
                    "metric": ".".join(filter(None, ("clpeak", entry["test"], entry["metric"]))),
                    "version": entry.get("format_version", "1"),
                    "unit": entry["unit"],
                    "value": repr(_number(entry)) if status == "ok" else "",
                    "status": status,
                    "reason": reason,
                }
            )
    return found
