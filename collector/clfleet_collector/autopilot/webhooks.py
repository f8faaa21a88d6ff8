"""Posting an alert. A webhook's URL is a secret, and no message or log shows more than its host."""

import base64
import html
import http.client
import json
import urllib.error
import urllib.request
from urllib.parse import unquote, urlsplit

from clfleet_proto.table import Record
from clfleet_proto.v1.admin_pb2 import Webhook

_TIMEOUT_S = 10


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and the alert would be lost as if delivered."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def shown(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def post(hook: Webhook, alert: Record) -> str:
    """Returns why it failed, or nothing."""
    # Escaped, so that no host's name can ping a channel or pose as a link.
    body = (
        {"text": html.escape(alert["text"], quote=False), "mrkdwn": False} if hook.slack else alert
    )
    headers = {
        "Content-Type": "application/json",
        "Idempotency-Key": alert["id"],
        "User-Agent": "clfleet",
    }
    parts = urlsplit(hook.url)
    login, _, place = parts.netloc.rpartition("@")
    if login:
        headers["Authorization"] = f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
    request = urllib.request.Request(
        parts._replace(netloc=place).geturl(), json.dumps(body).encode(), headers
    )
    try:
        urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_S).close()
    except urllib.error.HTTPError as error:
        error.close()
        return f"it answered HTTP {error.code}"
    except OSError as error:
        return f"cannot reach it: {getattr(error, 'reason', error)}"
    except (http.client.HTTPException, ValueError) as error:
        return f"it does not speak HTTP ({type(error).__name__})"
    return ""
