"""The dashboard's web server, on the daemon's own loop."""

import asyncio
import contextlib
import ipaddress
import socket
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qs, quote, urlencode

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from clfleet_collector.queries.answer import answer
from clfleet_collector.selecting import selector_of
from clfleet_collector.service.authority import Authority
from clfleet_collector.service.hub import Hub
from clfleet_collector.store.results import Connection
from clfleet_collector.web.rendering import templates
from clfleet_collector.web.views import PAGES, Attention, Views
from clfleet_proto import models
from clfleet_proto.addresses import Address
from clfleet_proto.errors import BadInput
from clfleet_proto.files import write_durably
from clfleet_proto.table import Record
from clfleet_proto.v1.admin_pb2 import QueryRequest
from clfleet_proto.vocabulary import DEFAULT_WEB_PORT

_FILTERS = ("host", "model", "driver", "type", "label", "since", "until")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; script-src 'self';"
    " connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none';"
    " base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_MAX_FORM_BYTES = 4096
_PAGES_AT_ONCE = 2


class _Site:
    def __init__(self, hub: Hub, port: int) -> None:
        self._hub = hub
        self._turns = asyncio.Semaphore(_PAGES_AT_ONCE)
        # Cookies do not tell ports apart.
        self._cookie = f"clfleet-{port}"

    async def page(self, request: Request) -> Response:
        page, query = request.path_params.get("page", "fleet"), request.query_params
        if "token" in query:
            rest = urlencode([pair for pair in query.multi_items() if pair[0] != "token"])
            return self._sign_in(request, query["token"], f"/{quote(page, '')}?{rest}".rstrip("?"))
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not self._hub.web_sessions.admits(bearer or request.cookies.get(self._cookie, "")):
            return _html("signin", 401, refused=False)
        filters = {name: text for name in _FILTERS if (text := query.get(name, "").strip())}

        def link(page: str, **given: str) -> str:
            return f"/{page}?{urlencode(filters | given)}".rstrip("?")

        about = {"page": page, "filters": filters, "link": link, "live": True}
        about["kept"] = [pair for pair in query.multi_items() if pair[0] not in _FILTERS]
        if page not in PAGES:
            return _html("page", 404, **about, error="there is no such page")
        await self._hub.reviewed.wait()
        attention, online = Attention(self._hub.verdicts, self._hub.outliers), self._hub.online()
        given = {name: query.getlist(name) for name in query}

        def draw(cursor: Connection) -> Response:
            def ask(question: QueryRequest) -> list[Record]:
                models.QueryRequest.check(question)
                return answer(question, cursor, self._hub.folder, online).records()

            try:
                key, _, value = filters.get("label", "").partition("=")
                selector = selector_of(filters | ({"label": {key: value}} if key else {}))
                context = PAGES[page](Views(ask, attention, selector), given)
            except BadInput as error:
                return _html("page", 400, **about, error=str(error))
            return _html("page", 200, **context, **about, error="")

        async with self._turns:
            return await self._hub.read(draw)

    async def form(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _MAX_FORM_BYTES:
                return Response(status_code=413)
        secret = "".join(parse_qs(body.decode(errors="replace")).get("token", ()))
        return self._sign_in(request, secret.strip().rpartition("token=")[2], "/")

    def _sign_in(self, request: Request, secret: str, onward: str) -> Response:
        """Redirects, so that the token leaves the address bar."""
        if not (token := self._hub.web_sessions.token_for(secret)):
            return _html("signin", 401, refused=True)
        response = RedirectResponse(onward, 303, _HEADERS)
        response.set_cookie(
            self._cookie, token, httponly=True, secure=request.url.scheme == "https"
        )
        return response


def _html(template: str, status: int, **context: object) -> Response:
    return HTMLResponse(
        templates().get_template(f"{template}.html").render(context), status, _HEADERS
    )


def _script(_: Request) -> Response:
    return Response(Path(__file__).with_name("live.js").read_text(), media_type="text/javascript")


def _bind(address: Address | None) -> socket.socket:
    if address is None:
        # Another collector on this machine may have the usual port.
        with contextlib.suppress(OSError):
            return socket.create_server(("127.0.0.1", DEFAULT_WEB_PORT))
        address = Address("127.0.0.1", 0)
    try:
        if address.host == "::" and not socket.has_dualstack_ipv6():
            address = address._replace(host="0.0.0.0")
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        return socket.create_server(address, family=family, dualstack_ipv6=address.host == "::")
    except OSError as error:
        raise BadInput(f"cannot listen on {address}: {error.strerror}; change --web") from None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They are the daemon's."""
        yield


def start(
    hub: Hub, address: Address | None, public_name: str, authority: Authority
) -> asyncio.Task[None]:
    listener = _bind(address)
    host, port = listener.getsockname()[:2]
    key_file = None
    if not ipaddress.ip_address(host).is_loopback:
        host = public_name if not address or address.is_wildcard else address.host
        write_durably(
            key_file := hub.folder.scratch / "web.pem",
            b"".join(authority.issue([host, public_name, "localhost"])),
        )
    hub.web_sessions.url = f"{'https' if key_file else 'http'}://{Address(host, port)}"
    site = _Site(hub, port)
    routes = [
        Route("/live.js", _script),
        Route("/signin", site.form, methods=["POST"]),
        Route("/", site.page),
        Route("/{page}", site.page),
    ]
    # No access log, since a URL may hold a token.
    config = uvicorn.Config(
        Starlette(routes=routes),
        ssl_certfile=key_file,
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        ws="none",
    )

    async def serve() -> None:
        with listener:
            await _Server(config).serve([listener])

    return asyncio.create_task(serve())
