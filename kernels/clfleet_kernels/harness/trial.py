"""One piece of work, ready to be timed and checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyopencl as cl


@dataclass(frozen=True)
class Trial:
    """The harness calls `prepare`, then `run` once or more, then `check`; and so each round."""

    # Puts the inputs in place and poisons the outputs.
    prepare: Callable[[], None]
    # Enqueues the work and returns the events whose device time counts. If it returns none, the
    # host's clock times the call.
    run: Callable[[], Sequence[cl.Event]]
    # Raises Wrong unless the latest run's output is right.
    check: Callable[[], None]
    # Bytes, operations or events in one run.
    work: float
    size_bytes: int = 0
    # Said of the result in place of the shape's name.
    variant: str = ""
