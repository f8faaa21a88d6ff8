"""Which metrics a plan means."""

from clfleet_proto.globs import matches
from clfleet_proto.v1.results_pb2 import Catalog, MetricInfo, Plan
from clfleet_proto.vocabulary import PROFILES


def planned_metrics(plan: Plan, catalog: Catalog) -> list[MetricInfo]:
    """Globs choose from the whole catalog; without any, the profile chooses."""
    if plan.metrics:
        return [m for m in catalog.metrics if any(matches(m.name, p) for p in plan.metrics)]
    included = PROFILES[: PROFILES.index(plan.profile) + 1]
    return [m for m in catalog.metrics if m.profile in included]
