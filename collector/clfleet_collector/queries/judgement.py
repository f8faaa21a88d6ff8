"""Judging one rollout. All that this finds depends on the rollout's runs alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from clfleet_collector.analysis.history import OK, WINDOW_RUNS
from clfleet_collector.analysis.verdicts import Verdict, judge
from clfleet_collector.queries import circumstances
from clfleet_collector.queries.rollouts import Rollout
from clfleet_collector.queries.rulings import Cells
from clfleet_collector.queries.timeline import Timeline
from clfleet_proto.console.text import counted
from clfleet_proto.table import Record

# A shape has changed when the one that mostly won has become rare.
_MOSTLY, _RARELY = 0.6, 0.2
_SHAPES = {"variant": "winning variant", "size_bytes": "size in bytes"}


class Judgement:
    def __init__(self, timeline: Timeline, rollout: Rollout) -> None:
        self._connection = timeline.inquiry.connection
        self._rollout = rollout
        self._history, self._metrics, self._shapes = timeline.load(rollout.runs, shapes=True)

    def found(self, threshold_pct: float) -> Record:
        """`verdicts` has the cells of each metric, by its name."""
        if not self._metrics:
            return {"verdicts": []}
        self._contrasts = self._rollout.contrasts(self._history)
        versions = defaultdict(list)
        for verdict in judge(self._history, self._contrasts, threshold_pct):
            versions[self._metrics[verdict.metric].name].append(verdict)
        return {
            "verdicts": [self._settled(verdicts) for verdicts in versions.values()],
            "changed_too": [] if self._rollout.pairs else self._changed_too(),
            "unfilled": ((self._contrasts.new >= 0).sum(-1).max(-1) < WINDOW_RUNS).tolist(),
        }

    def _settled(self, versions: list[Verdict]) -> Cells:
        """Of a metric's versions, the newest that both drivers ran speaks."""
        metrics, base, new = self._metrics, self._contrasts.base, self._contrasts.new
        versions.sort(key=lambda v: (metrics[v.metric].version, v.metric), reverse=True)
        both = (
            v
            for v in versions
            if ((base[:, v.metric] >= 0).any(-1) & (new[:, v.metric] >= 0).any(-1)).any()
        )
        v = (compared := next(both, None)) or versions[0]
        notes, no_data = [*v.notes, *self._shape_notes(v)], not v.has_new
        if not compared and len(versions) > 1:
            now, was = (metrics[one.metric] for one in versions[:2])
            what = (
                f"version ({was.version}, {now.version})" if was.version != now.version else "unit"
            )
            notes, no_data = [f"the metric's {what} changed too, so it is not compared"], False
            v = v._replace(verdict="inconclusive", open=False)
        return Cells(
            *(metrics[v.metric].name, v.verdict, v.change_pct, v.ci_low_pct, v.ci_high_pct),
            *(v.hosts, v.controls, "; ".join(notes) or None),
            *(no_data and v.verdict == "inconclusive", v.open),
        )

    def _shape_notes(self, verdict: Verdict) -> Iterator[str]:
        windows = (
            window[:, verdict.metric] for window in (self._contrasts.base, self._contrasts.new)
        )
        base, new = (window[self._history.results.status[window] == OK] for window in windows)
        for column, values in self._shapes.items():
            if not (base.size and new.size) or values[base[0]] == values[new[0]] == values[new[-1]]:
                continue
            (old, wins), (now, _) = (
                Counter(values[w].tolist()).most_common(1)[0] for w in (base, new)
            )
            if wins >= _MOSTLY * base.size and (values[new] == old).mean() <= _RARELY:
                was, became = (
                    self._cell(column, window[values[window] == value][0])
                    for window, value in ((base, old), (new, now))
                )
                if was and became:
                    yield f"the {_SHAPES[column]} changed too, from {was} to {became}"

    def _cell(self, column: str, result: int) -> str:
        results = self._history.results
        run_key = int(self._rollout.runs["run_key"][results.run[result]])
        query = f"SELECT {column} FROM store.measurements WHERE run_key = ? AND metric_key = ?"
        keys = [run_key, self._metrics[results.metric[result]].key]
        ((cell,),) = self._connection.execute(query, keys).fetchall()
        return f"{cell:,}" if cell and isinstance(cell, int) else cell or ""

    def _changed_too(self) -> list[str]:
        rollout = self._rollout
        keys = rollout.runs["run_key"][np.array([rollout.base_runs, rollout.new_runs])]
        contexts = circumstances.of_runs(self._connection, keys.flat)
        changed = {
            (text, host)
            for (base, new), host in zip(keys.T.tolist(), self._contrasts.host, strict=True)
            for text in circumstances.differences(contexts[base], contexts[new])
        }
        counts = Counter(text for text, _ in sorted(changed))
        return [f"{text} on {counted(hosts, 'host')}" for text, hosts in counts.most_common()]
