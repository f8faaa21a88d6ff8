"""What a message must satisfy before the collector acts on it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)

from clfleet_proto import vocabulary
from clfleet_proto.errors import BadInput

_END_OF_TIME_MS = 253_402_300_799_999


def _printable(name: str) -> str:
    if not name.isprintable() or name != name.strip():
        raise ValueError("must be printable, with no space at either end")
    return name


def _among(words: Sequence[str]) -> AfterValidator:
    def check(word: str) -> str:
        if word not in words:
            raise ValueError(f"must be one of {', '.join(words)}")
        return word

    return AfterValidator(check)


Word = Annotated[str, StringConstraints(max_length=vocabulary.MAX_NAME_CHARS)]
Name = Annotated[Word, StringConstraints(min_length=1), AfterValidator(_printable)]
Text = Annotated[str, StringConstraints(max_length=vocabulary.MAX_TEXT_CHARS)]
MetricName = Annotated[Word, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_./-]*$")]
Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8,32}$")]
Pairs = Annotated[Mapping[Name, Text], BeforeValidator(dict), Field(max_length=256)]
Version = Annotated[int, Field(ge=1, lt=2**31)]
Count = Annotated[int, Field(ge=0, lt=2**62)]
Milliseconds = Annotated[int, Field(ge=0, lt=2**46)]
Lifetime = Annotated[int, Field(ge=1, le=10 * 365 * 86400)]


class Checked(BaseModel):
    """A protobuf message's constraints. Fields are read from the message by name."""

    model_config = ConfigDict(from_attributes=True, defer_build=True)

    @classmethod
    def check(cls, message: object) -> Self:
        """Raise BadInput naming the first field that is out of bounds."""
        try:
            return cls.model_validate(message)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(str(step)[:60] for step in first["loc"]) or cls.__name__.lower()
            raise BadInput(f"{field}: {first['msg'].removeprefix('Value error, ')}") from None


class ResultKind(Checked):
    """All of a result but its numbers. Results that share it share the object."""

    metric: MetricName
    version: Version
    unit: Annotated[Word, StringConstraints(min_length=1)]
    better: Literal[1, 2]
    status: Annotated[int, Field(ge=1, le=len(vocabulary.STATUS_WORDS))]
    reason: Text
    flags: Annotated[list[MetricName], Field(max_length=16)]
    variant: Word
    size_bytes: Count

    __hash__ = object.__hash__


class Device(Checked):
    locator: Annotated[Text, StringConstraints(min_length=1)]
    type: Annotated[str, _among(vocabulary.DEVICE_TYPES)]
    model: Text
    name: Name
    model_id: Word


class Driver(Checked):
    platform: Text
    version: Text
    parts: Pairs
    label: Word


class Target(Checked):
    device: Device
    driver: Driver
    details: Pairs


class Problem(Checked):
    source: Text
    cause: Text
    cure: Text


class Inventory(Checked):
    targets: Annotated[list[Target], Field(max_length=1024)]
    problems: Annotated[list[Problem], Field(max_length=1024)]


class MetricInfo(Checked):
    name: MetricName
    version: Version
    unit: Name


class Catalog(Checked):
    suite: Word
    metrics: Annotated[list[MetricInfo], Field(max_length=10_000)]


class Clock(Checked):
    unix_ms: Milliseconds
    boot_id: Word
    uptime_ms: Milliseconds


class Run(Checked):
    """All but its results, which the collector checks as columns."""

    id: Id
    sequence: Count
    job_id: Word
    repeat: Annotated[int, Field(lt=vocabulary.MAX_REPEAT)]
    started: Clock
    duration_ms: Milliseconds
    target: Target
    sibling_driver_ids: Annotated[list[Id], Field(max_length=1024)]
    suite: Word
    profile: Word
    tags: Pairs
    context: Pairs


class Upload(Checked):
    run: Run
    sent: Clock


class Lineage(Checked):
    tokens: Annotated[list[int], Field(max_length=256)]
    hardware: Annotated[list[Word], Field(max_length=256)]
    folder: Text


class Standing(Checked):
    paused: Text


class Hello(Checked):
    lineage: Lineage
    standing: Standing
    clock: Clock
    version: Word
    spool_id: Id
    inventory: Inventory
    catalog: Catalog


class Progress(Checked):
    fraction: Annotated[float, Field(ge=0, le=1)]
    activity: Text


class JobEnd(Checked):
    note: Text


class Plan(Checked):
    profile: Annotated[str, _among(vocabulary.PROFILES)]
    metrics: Annotated[list[Word], Field(max_length=1000)]
    repeat: Annotated[int, Field(ge=1, le=vocabulary.MAX_REPEAT)]
    suite: Word
    tags: Pairs


Patterns = Annotated[list[Text], Field(max_length=10_000)]


class Selector(Checked):
    hosts: Patterns
    devices: Patterns
    models: Patterns
    platforms: Patterns
    drivers: Patterns
    metrics: Patterns
    labels: Pairs
    tags: Pairs
    since_unix_ms: Annotated[int, Field(ge=0, le=_END_OF_TIME_MS)]
    until_unix_ms: Annotated[int, Field(ge=0, le=_END_OF_TIME_MS)]


class JobRequest(Checked):
    selector: Selector
    plan: Plan
    ttl_s: Lifetime


class JoinRequest(Checked):
    invitation: Word
    name: Name
    labels: Pairs


class InviteRequest(Checked):
    role: Annotated[str, _among(vocabulary.ROLES)]
    uses: Annotated[int, Field(ge=1)]
    ttl_s: Lifetime


class BorrowRequest(Checked):
    host: Name


class Note(Checked):
    unix_ms: Milliseconds
    text: Annotated[Text, StringConstraints(min_length=1)]
    baseline: bool


class ForeignDevice(Device):
    locator: Text


class ForeignTarget(Target):
    device: ForeignDevice


class Foreign(Checked):
    """What an imported file says of a device and its driver."""

    target: ForeignTarget
    host: Name
    ids: tuple[Word, Word, Word]
    labels: Pairs
    notes: list[Note]


class ImportOptions(Checked):
    dates: Literal["", "dmy", "mdy"]
    decimal: Literal["", ".", ","]


class QueryRequest(Checked):
    selector: Selector
    threshold_pct: Annotated[float, Field(ge=0, le=100)]


class AckRequest(Checked):
    question: QueryRequest
    why: Text


class Schedule(Checked):
    name: Word
    cron: Word
    time_zone: Name
    selector: Selector
    plan: Plan
    spread_s: Annotated[int, Field(le=30 * 86400)]


class Webhook(Checked):
    name: Word
    url: Annotated[Text, StringConstraints(pattern=r"^https?://[!-~]+$")]


class Labels(Checked):
    set: Pairs
