"""clfleet from Python: `connect()`, then a method for each query. See docs/api.md."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, Unpack

lazy import pandas

from clfleet_collector import client
from clfleet_collector.briefs import listed
from clfleet_collector.folder import DataFolder
from clfleet_collector.selecting import Select, selector_of
from clfleet_proto.errors import Failure, Unreachable
from clfleet_proto.table import Record, Table
from clfleet_proto.v1.admin_pb2 import JobRequest, QueryRequest, Submitted, Task
from clfleet_proto.v1.results_pb2 import Plan
from clfleet_proto.vocabulary import BAD_VERDICTS, VERDICTS
lazy from clfleet_collector.following import follow
lazy from clfleet_collector.remote import Remote

_TIMES = ("time", "since", "changed", "created", "ended", "last_run")


class Rows(list[Record]):
    """What `--format json` prints."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.records())
        self.columns = list(table.columns)

    def to_pandas(self) -> Any:
        """With its times as times. Needs pandas."""
        frame = pandas.DataFrame(self, columns=self.columns)
        for name in set(_TIMES) & set(self.columns):
            frame[name] = pandas.to_datetime(frame[name], utc=True, format="ISO8601")
        return frame


class Unfinished(Failure):
    """Some hosts did not finish a job. `results` has what the others measured."""

    def __init__(self, tasks: Sequence[Task], results: Rows) -> None:
        super().__init__("; ".join(f"{t.host}: {t.state} {t.note}".strip() for t in tasks))
        self.tasks, self.results = tasks, results


class Collector:
    """Each call connects anew, so that an idle notebook keeps no one from the store."""

    def __init__(self, folder: DataFolder) -> None:
        self.folder = folder

    @contextmanager
    def stream(
        self, request: QueryRequest, meanwhile: Callable[[], object] = object
    ) -> Iterator[Table]:
        """An answer too large to hold. Its rows can be read once, within the block.

        `meanwhile` is called once, while the collector works.
        """
        with closing(client.connect(self.folder)) as collector:
            yield collector.query(request, meanwhile)

    def ask(self, request: QueryRequest) -> Rows:
        with self.stream(request) as table:
            return Rows(table)

    def devices(self, **select: Unpack[Select]) -> Rows:
        return self._ask("devices", select)

    def results(self, **select: Unpack[Select]) -> Rows:
        return self._ask("results", select)

    def compare(self, **select: Unpack[Select]) -> Rows:
        return self._ask("compare", select)

    def history(self, **select: Unpack[Select]) -> Rows:
        return self._ask("history", select)

    def findings(self, **select: Unpack[Select]) -> Rows:
        return self._ask("findings", select)

    def jobs(self, **select: Unpack[Select]) -> Rows:
        return self._ask("jobs", select)

    def drivers(
        self,
        base: str = "",
        new: str = "",
        *,
        threshold: float | None = None,
        **select: Unpack[Select],
    ) -> Rows:
        return self._ask("drivers", select, base=base, new=new, threshold_pct=threshold)

    def regressions(
        self, *, all: bool = False, threshold: float | None = None, **select: Unpack[Select]
    ) -> Rows:
        rows = self._ask("regressions", select, threshold_pct=threshold, brief=not all)
        return Rows(listed(rows.columns, rows, VERDICTS if all else BAD_VERDICTS))

    def outliers(self, *, threshold: float | None = None, **select: Unpack[Select]) -> Rows:
        return self._ask("outliers", select, threshold_pct=threshold)

    def sql(self, statement: str) -> Rows:
        return self._ask("sql", {}, sql=statement)

    def run(
        self,
        profile: Literal["quick", "standard", "full"] = "standard",
        *,
        repeat: int = 1,
        force: bool = False,
        expire_s: int = 86400,
        wait_offline_s: float = 30,
        **select: Unpack[Select],
    ) -> Rows:
        """Measure on the fleet, and return the results. `metric` and `tag` go into the plan."""
        selector = selector_of(select)
        plan = Plan(profile=profile, repeat=repeat, metrics=selector.metrics, tags=selector.tags)
        selector.ClearField("metrics")
        selector.ClearField("tags")
        job_id = self.submit(
            JobRequest(selector=selector, plan=plan, ttl_s=expire_s, force=force)
        ).job_id
        tasks, results = self.follow(job_id, wait_offline_s), self.results(job=job_id)
        if unfinished := [task for task in tasks if task.state != "done"]:
            raise Unfinished(unfinished, results)
        return results

    def submit(self, request: JobRequest) -> Submitted:
        with closing(client.serving_fleet(self.folder)) as remote:
            return remote.submit(request, lambda: None)

    def follow(
        self, job_id: str, wait_offline_s: float, meanwhile: Callable[[], None] = lambda: None
    ) -> list[Task]:
        """Shows progress on standard error, and returns each host's last state."""

        def reach() -> Remote:
            if remote := client.running(self.folder):
                return remote
            raise Unreachable(f"no collector serves {self.folder.path}; start `collector serve`")

        return follow(reach, job_id, wait_offline_s, meanwhile)

    def _ask(self, name: str, select: Mapping[str, Any], **fields: Any) -> Rows:
        return self.ask(QueryRequest(name=name, selector=selector_of(select), **fields))


def connect(data: str | Path | None = None) -> Collector:
    """The collector that the command line would use, given this `--data`."""
    given = data or os.environ.get("CLFLEET_DATA")
    return Collector(DataFolder.find(Path(given).expanduser() if given else None))
