"""The join string: an address, a trust anchor and an invitation, in one word that can be pasted."""

import base64
import re
import zlib

from google.protobuf.message import DecodeError

from clfleet_proto.errors import BadInput
from clfleet_proto.v1.fleet_pb2 import Access

_PREFIX = "clfleet1."


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "big")


def encode(access: Access) -> str:
    body = access.SerializeToString()
    return _PREFIX + base64.urlsafe_b64encode(body + _checksum(body), padded=False).decode()


def decode(text: str) -> Access:
    """Accept what mail and chat do to a long word: line breaks, and quotes around it."""
    word = "".join(text.split()).strip("'\"`\ufeff\u2018\u2019\u201c\u201d")
    if not word.startswith(_PREFIX):
        raise BadInput(
            f"that is not a join string, which starts with {_PREFIX!r}; "
            "get one from `collector invite`"
        )
    try:
        # What else has crept in is skipped: the checksum tells whether that was right.
        raw = base64.urlsafe_b64decode(re.sub(r"[^\w-]", "", word.removeprefix(_PREFIX)))
        if len(raw) > 4 and raw[-4:] == _checksum(raw[:-4]):
            return Access.FromString(raw[:-4])
    except ValueError, DecodeError:
        pass
    raise BadInput("the join string is mistyped or cut short; copy it again, whole")
