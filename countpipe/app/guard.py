"""Who may use the app: its own pages, under one of this machine's names, with the token if there is one."""

from __future__ import annotations

import hmac
import ipaddress
import secrets
import socket
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from countpipe.app.uploads import MAX_UPLOAD_BYTES
from countpipe.errors import CountpipeError

MAX_JSON_BYTES = 20 * 10**6
SHORTEST_TOKEN = 16
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    """The address that the app listens on."""
    token: str | None = None

    @classmethod
    def for_host(cls, host: str, token: str | None = None) -> Access:
        """Any address but loopback needs a token, so one is made if none was chosen."""
        if token and (len(token) < SHORTEST_TOKEN or not token.isascii() or not token.replace("-", "").isalnum()):
            raise CountpipeError(f"the token must be at least {SHORTEST_TOKEN} letters, digits and dashes")
        return cls(host.lower(), token or (None if is_loopback(host.lower()) else secrets.token_hex(16)))

    def answers_to(self, name: str) -> bool:
        """Another site can point its own name at this machine, but it cannot own one of these."""
        if is_loopback(name):
            return True
        machine = socket.gethostname().lower()
        return not is_loopback(self.host) and (bool(_address(name)) or name in (self.host, machine, f"{machine}.local"))

    def accepts(self, token: str | None) -> bool:
        return self.token is None or hmac.compare_digest((token or "").encode(errors="replace"), self.token.encode())


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        answer = self._refuse_strangers(request) or self._ask_for_token(request) or _refuse_long_body(request)
        return await (answer or self.app)(scope, receive, send_with_headers)

    def _refuse_strangers(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if not self.access.answers_to(name if port.isdecimal() else host):
            return _refusal(request, 403, "countpipe does not answer to this host name")
        is_link_to_page = _is_for_page(request) and headers.get("sec-fetch-dest") == "document"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link_to_page
        if is_foreign or headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return _refusal(request, 403, "countpipe does not answer requests from another site")
        return None

    def _ask_for_token(self, request: Request) -> Response | None:
        # Cookies are shared by all of a host's ports, so each port has its own.
        cookie = f"countpipe-{request.scope['server'][1]}"
        if self.access.token and _is_for_page(request) and self.access.accepts(request.query_params.get("token")):
            response = RedirectResponse("/", 303)  # The token leaves the address bar.
            response.set_cookie(cookie, self.access.token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.access.accepts(request.cookies.get(cookie)) or self.access.accepts(bearer):
            return None
        return _refusal(request, 401, "open the link that countpipe printed when it started, which holds its token")


def _refuse_long_body(request: Request) -> Response | None:
    if "transfer-encoding" in request.headers:
        return _refusal(request, 411, "a request must state its length")
    limit = MAX_UPLOAD_BYTES if request.scope["path"].endswith("/files") else MAX_JSON_BYTES
    if int(request.headers.get("content-length", 0)) > limit:
        return _refusal(request, 413, f"it is over the limit of {limit // 10**6} MB")
    return None


def _is_for_page(request: Request) -> bool:
    return request.method == "GET" and request.scope["path"] == "/"


def _refusal(request: Request, status: int, message: str) -> Response:
    if _is_for_page(request):
        return PlainTextResponse(f"{message[0].upper()}{message[1:]}.", status)
    return JSONResponse({"detail": message}, status)
