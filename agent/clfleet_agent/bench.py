"""`agent bench`: measuring here, with no collector."""

import json
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from clfleet_agent.discovery import Discovery, Found, Machine
from clfleet_agent.runner import Runner
from clfleet_agent.state import State
from clfleet_proto import globs, models
from clfleet_proto.console import output
from clfleet_proto.console.progress import StatusLine
from clfleet_proto.files import require_place_for, write_durably
from clfleet_proto.identity import device_id, driver_id, driver_names, named_host_id
from clfleet_proto.table import FILE_COLUMNS, Record, Table, iso_time
from clfleet_proto.v1.results_pb2 import Plan, Run
from clfleet_proto.vocabulary import BETTER_WORDS, STATUS_WORDS


@dataclass(frozen=True)
class Filter:
    devices: Sequence[str]
    platforms: Sequence[str]
    type: str | None

    def apply(self, machine: Machine) -> list[Found]:
        def narrow(noun: str, patterns: Sequence[str], names: list[str]) -> list[Found]:
            if not (patterns and chosen):
                return chosen
            kept = globs.choose(noun, patterns, names, "agent devices")
            return [found for found, name in zip(chosen, names, strict=True) if name in kept]

        chosen = machine.found
        chosen = narrow("device", self.devices, [f.target.device.name for f in chosen])
        chosen = narrow("platform", self.platforms, [f.target.driver.platform for f in chosen])
        types = [self.type] if self.type else []
        return narrow("device type", types, [f.target.device.type for f in chosen])


@dataclass
class Bench:
    host: str
    host_id: str
    file: Path | None
    runs: list[Run] = field(default_factory=list)

    @classmethod
    def on(cls, state: State, name: str | None, file: Path | None) -> Bench:
        if file:
            require_place_for(file)
        if not name and (member := state.membership()):
            return cls(member.name, member.host_id, file)
        name = name or socket.gethostname()
        return cls(name, named_host_id(name), file)

    async def measure(self, discovery: Discovery, plan: Plan, only: Filter) -> None:
        models.Plan.check(plan)
        machine = await discovery.survey()
        names = [metric.name for metric in machine.catalog.metrics]
        globs.choose("metric", plan.metrics, names, "agent bench --list")
        chosen, status = only.apply(machine), StatusLine()
        if chosen and machine.notable:
            status.say(machine.trouble())
        try:
            await Runner(discovery.workers, machine, plan, status.show, self._keep).carry_out(
                chosen
            )
        finally:
            status.clear()

    async def _keep(self, run: Run) -> None:
        self.runs.append(run)
        if self.file:
            text = StringIO()
            form = "csv" if self.file.suffix.lower() == ".csv" else "json"
            output.write(Table.of(FILE_COLUMNS, self.records()), form, out=text)
            write_durably(self.file, text.getvalue().encode(), private=False)

    def records(self) -> Iterator[Record]:
        names = driver_names(run.target.driver for run in self.runs)
        for run in self.runs:
            device, driver = run.target.device, run.target.driver
            about = MessageToDict(run, preserving_proto_field_name=True)
            del about["results"]
            shared = {
                "time": iso_time(run.started.unix_ms),
                "host": self.host,
                "device": device.name,
                "model": device.model,
                "platform": driver.platform,
                "driver": names[driver_id(driver)],
                "run_id": run.id,
                "host_id": self.host_id,
                "device_id": device_id(self.host_id, device.locator),
                "driver_id": driver_id(driver),
                "suite": run.suite,
            }
            for index, result in enumerate(run.results):
                given = {described.name: value for described, value in result.ListFields()}
                yield {
                    **given,
                    **shared,
                    "better": BETTER_WORDS[result.better],
                    "status": STATUS_WORDS[result.status],
                    "flags": ",".join(result.flags) or None,
                    "samples": json.dumps([float(f"{s:.9g}") for s in result.samples]),
                    "run": None if index else json.dumps(about),
                }
