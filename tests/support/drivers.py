"""The real drivers that the tests use, and measuring under one."""

import asyncio
import os
from pathlib import Path

from clfleet_agent.discovery import Discovery
from clfleet_agent.supervisor import Supervisor
from clfleet_agent.workers import Workers
from clfleet_proto.plans import planned_metrics
from clfleet_proto.v1.results_pb2 import Plan
from clfleet_proto.vocabulary import STATUS_WORDS

POCL = Path("/etc/OpenCL/vendors/pocl.icd")
FAULTY = Path(__file__).with_name("faulty")
# Shared by all tests and kept between runs, as compiling is most of their time.
KERNEL_CACHE = Path(__file__).parents[2] / ".kernel_cache"
# Far beyond any step, even on a busy machine.
PATIENT_S = 400


def installed(name):
    """The .icd file of a driver from tests/drivers.sh."""
    root = os.environ.get("DRIVERS_DIR") or Path(os.environ["REAL_HOME"], ".cache/opencl-drivers")
    return Path(root, name, "driver.icd")


def survey(*icds, cache=KERNEL_CACHE, **options):
    return asyncio.run(Discovery(Workers(cache, PATIENT_S), icds).survey(**options))


def measure(icd, *metrics, profile="standard", timeout_s=PATIENT_S):
    """Results by name, from real workers."""
    machine = survey(icd)
    assert machine.found, machine.problems
    planned = planned_metrics(Plan(profile=profile, metrics=metrics), machine.catalog)
    supervisor = Supervisor(machine.found[0], planned, lambda *_: None)
    results = asyncio.run(supervisor.measure(Workers(KERNEL_CACHE, timeout_s), profile))
    return {result.metric: result for result in results}


def statuses(results):
    return {name: STATUS_WORDS[result.status] for name, result in results.items()}
