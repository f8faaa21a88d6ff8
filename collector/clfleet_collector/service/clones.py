"""Telling an agent from a copy of it."""

from clfleet_proto.v1.fleet_pb2 import Lineage

CURE = "if it is a copy, run `agent join --force` there; if not, then also `collector agents merge`"


def why_a_copy(known: Lineage, claimed: Lineage) -> str:
    """Nothing, if the one that is connecting descends from the one that last did."""
    if claimed.copied:
        return "this state folder is a copy of another that still has the credential"
    if known.hardware and claimed.hardware and not set(known.hardware) & set(claimed.hardware):
        return "this credential belongs to other hardware"
    # An agent with no lineage has lost the file. One far ahead means that the collector was
    # restored.
    comparable = (
        known.tokens and claimed.starts > 1 and claimed.starts - known.starts < len(claimed.tokens)
    )
    if comparable and known.tokens[-1] not in claimed.tokens:
        return "another agent has used this credential since this disk last did"
    return ""
