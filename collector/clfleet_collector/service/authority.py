"""The collector's own certificate authority, and the server certificates that it signs."""

import ipaddress
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from clfleet_proto.channels import SERVER_NAME
from clfleet_proto.errors import BadInput
from clfleet_proto.files import write_durably

# Trust is in the pinned key. Dates would only lock out machines whose clocks are wrong.
_NOT_BEFORE = datetime(1970, 1, 1, tzinfo=UTC)
_NOT_AFTER = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
_PEM = serialization.Encoding.PEM
_SIGNING_ONLY = x509.KeyUsage(False, False, False, False, False, True, False, False, False)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _draft(subject: str, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        _name("clfleet"),
        _name(subject),
        key.public_key(),
        x509.random_serial_number(),
        _NOT_BEFORE.replace(tzinfo=None),
        _NOT_AFTER.replace(tzinfo=None),
    )


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())


class Authority:
    def __init__(self, file: Path) -> None:
        """Load the key and certificate, making them first if the file does not exist."""
        if not file.exists():
            fresh = ec.generate_private_key(ec.SECP256R1())
            certificate = (
                _draft("clfleet", fresh)
                .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
                .add_extension(_SIGNING_ONLY, critical=True)
                .add_extension(x509.SubjectKeyIdentifier.from_public_key(fresh.public_key()), False)
                .sign(fresh, hashes.SHA256())
            )
            write_durably(file, _key_pem(fresh) + certificate.public_bytes(_PEM))
        try:
            key = serialization.load_pem_private_key(file.read_bytes(), None)
            certificate = x509.load_pem_x509_certificate(file.read_bytes())
        except ValueError:
            raise BadInput(
                f"{file} is damaged; restore it, or every agent must join anew"
            ) from None
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        self._key = key
        self.der = certificate.public_bytes(serialization.Encoding.DER)

    def issue(self, hosts: Iterable[str]) -> tuple[bytes, bytes]:
        """A new server key and its certificate, in PEM. Neither needs to be stored."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [_alternative_name(host) for host in dict.fromkeys((SERVER_NAME, *hosts))]
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = (
            _draft(SERVER_NAME, key)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(issuer, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        return _key_pem(key), certificate.public_bytes(_PEM)
