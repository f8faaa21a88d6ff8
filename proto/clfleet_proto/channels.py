"""TLS channels to a collector, and plain words for why one failed."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from clfleet_proto.addresses import Address
from clfleet_proto.errors import BadInput, Failure, Refused, Unreachable
from clfleet_proto.v1.fleet_pb2 import Access
from clfleet_proto.vocabulary import MAX_MESSAGE_BYTES

# Trust rests on the collector's own CA and not on DNS, so its certificate has this fixed name.
SERVER_NAME = "collector.clfleet.invalid"

# Without the last two, gRPC never notices a frozen peer.
KEEPALIVE_OPTIONS = (
    ("grpc.keepalive_time_ms", 25_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
)
_CLIENT_OPTIONS = (
    *KEEPALIVE_OPTIONS,
    ("grpc.ssl_target_name_override", SERVER_NAME),
    # A lab's https_proxy is for the internet, and seldom reaches the collector.
    ("grpc.enable_http_proxy", 0),
    # A new channel dials at once, rather than share an old one's back-off.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", 16 * MAX_MESSAGE_BYTES),
)
_DIAGNOSIS_TIMEOUT_S = 3


def _trust(access: Access) -> grpc.ChannelCredentials:
    return grpc.ssl_channel_credentials(ssl.DER_cert_to_PEM_cert(access.authority).encode())


def open_channel(access: Access) -> grpc.Channel:
    return grpc.secure_channel(f"dns:///{access.address}", _trust(access), _CLIENT_OPTIONS)


def open_async_channel(access: Access) -> grpc.aio.Channel:
    return grpc.aio.secure_channel(f"dns:///{access.address}", _trust(access), _CLIENT_OPTIONS)


def bearer(access: Access) -> tuple[tuple[str, str]]:
    """The metadata that proves the caller."""
    return (("authorization", f"Bearer {access.secret}"),)


def explain(error: grpc.RpcError, access: Access) -> Failure:
    """Turn a failed call into the error that the user should read. May block for seconds."""
    code, details = error.code(), error.details() or ""
    if code == grpc.StatusCode.INVALID_ARGUMENT:
        return BadInput(details)
    if code in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
        return Refused(f"the collector at {access.address} refuses: {details}")
    if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return Unreachable(f"the collector at {access.address} is holding back: {details}")
    if code == grpc.StatusCode.UNIMPLEMENTED:
        return Refused(f"the collector at {access.address} is too old for this; upgrade it")
    cause = _diagnose(access) or f"{details}; try again, or see its log"
    return Unreachable(f"cannot reach the collector at {access.address}: {cause}")


@contextmanager
def explained(access: Access) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise explain(error, access) from None


def _diagnose(access: Access) -> str | None:
    """gRPC calls every TLS failure "Socket closed", so shake hands again and watch."""
    context = ssl.create_default_context(cadata=access.authority)
    context.set_alpn_protocols(["h2"])
    try:
        with (
            socket.create_connection(Address.parse(access.address), _DIAGNOSIS_TIMEOUT_S) as raw,
            context.wrap_socket(raw, server_hostname=SERVER_NAME),
        ):
            return None
    except socket.gaierror:
        return "its name is unknown here; fix DNS, or serve with --advertise and invite again"
    except ConnectionRefusedError:
        return "nothing listens there; start `collector serve`"
    except TimeoutError:
        return "no answer; check that it runs, and that no firewall blocks the port"
    except ssl.SSLCertVerificationError as error:
        if "expired" in error.verify_message or "not yet valid" in error.verify_message:
            return "its certificate is not valid at this machine's date; set the clock"
        return "another server, or a collector with new keys, answers there; get a new invitation"
    except ssl.SSLError:
        return "what answers there is not a collector; check the port"
    except OSError as error:
        return f"{error.strerror}; check the network"
