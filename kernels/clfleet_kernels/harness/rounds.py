"""Measuring many metrics in turns, so that one disturbance cannot own all samples of any."""

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence

import pyopencl as cl

from clfleet_kernels.benchmark import Benchmark
from clfleet_kernels.harness.endurance import Endurance
from clfleet_kernels.harness.measurement import EFFORTS, Measurement, blank_result
from clfleet_kernels.harness.outcomes import BuildFailed, Unsupported, Wrong
from clfleet_kernels.harness.rig import Rig
from clfleet_proto.v1 import results_pb2
from clfleet_proto.v1.results_pb2 import Result
from clfleet_proto.v1.worker_pb2 import WorkerEvent
from clfleet_proto.vocabulary import MAX_TEXT_CHARS

# For the progress bar: the first round builds and tunes, and so takes most of the time.
_FIRST_ROUND_SHARE = 0.6


def measure(
    rig: Rig, benchmarks: Sequence[Benchmark], profile: str, resume: Sequence[Result] = ()
) -> Iterator[WorkerEvent]:
    """Yield a step before each round of each metric, and its result so far after it.

    Ends early after an OpenCL error, since any later call may hang: a fresh process must go on.
    """
    earlier = {result.metric: result for result in resume}
    turns, hot = deque[Measurement | Endurance](), deque[Measurement | Endurance]()
    for benchmark in benchmarks:
        (hot if benchmark.hot else turns).append(
            Endurance(benchmark, rig)
            if benchmark.kind == "endurance"
            else Measurement(
                benchmark, rig, EFFORTS[profile], earlier.get(benchmark.name, Result())
            )
        )
    total, taken = len(benchmarks), 0
    while turns or hot:
        if not turns:
            turns.append(hot.popleft())
        measurement = turns.popleft()
        begun, ended = min(taken, total) / total, (total - len(turns) - len(hot) - 1) / total
        fraction = _FIRST_ROUND_SHARE * begun + (1 - _FIRST_ROUND_SHARE) * ended
        yield WorkerEvent(
            step=WorkerEvent.Step(metric=measurement.benchmark.name, fraction=fraction)
        )
        taken += 1
        try:
            result = measurement.take_round()
        except Exception as error:
            yield WorkerEvent(final=_without_value(measurement.benchmark, error))
            if isinstance(error, cl.Error):
                return
            if isinstance(error, Wrong):
                with contextlib.suppress(Wrong):
                    rig.memory.forget()
            continue
        if isinstance(measurement, Endurance) or measurement.is_enough(result):
            yield WorkerEvent(final=result)
        else:
            yield WorkerEvent(partial=result)
            turns.append(measurement)


def _without_value(benchmark: Benchmark, error: Exception) -> Result:
    result = blank_result(benchmark)
    result.status, reason = results_pb2.STATUS_FAILED, str(error)
    if isinstance(error, Wrong):
        result.status = results_pb2.STATUS_WRONG
    elif isinstance(error, Unsupported):
        result.status = results_pb2.STATUS_UNSUPPORTED
    elif _is_lack_of_memory(error):
        result.status, reason = results_pb2.STATUS_UNSUPPORTED, f"too little free memory ({error})"
    elif not isinstance(error, BuildFailed | cl.Error):
        reason = f"{type(error).__name__}: {error}"
    result.reason = reason[:MAX_TEXT_CHARS]
    return result


def _is_lack_of_memory(error: Exception) -> bool:
    # NVIDIA's word for a card that has no room for another context.
    no_room = isinstance(error, cl.Error) and "OUT_OF_HOST_MEMORY" in str(error)
    return no_room or isinstance(error, cl.MemoryError | MemoryError)
