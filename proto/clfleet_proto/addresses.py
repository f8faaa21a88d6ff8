"""HOST:PORT, as users type it."""

from typing import NamedTuple
from urllib.parse import urlsplit

from clfleet_proto.errors import BadInput
from clfleet_proto.vocabulary import DEFAULT_PORT


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int = DEFAULT_PORT) -> Address:
        """Read `host:port`, `[v6]:port`, `host`, or `:port`, which means every interface."""
        wrong = BadInput(f"{text!r} is not an address; write HOST:PORT, such as lab:{DEFAULT_PORT}")
        try:
            parts = urlsplit(f"//{text}")
            port = default_port if parts.port is None else parts.port
            # Raises if the name has an empty or overlong part.
            (parts.hostname or "").encode("idna")
        except ValueError:
            raise wrong from None
        if parts.netloc != text or not text or text.isdigit() or set(text) & set("@ "):
            raise wrong
        return cls(parts.hostname or "::", port)

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("::", "0.0.0.0")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
