"""Who may use the page: this machine's own browser or a holder of the token, and never another site."""

import hmac
import time
from collections import deque
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from vedette.watching.site import Web, is_loopback

LARGEST_REQUEST = 1_000_000  # bytes
_MOST_FAILURES, _WITHIN = 20, 60.0  # wrong tokens in so many seconds, from one address
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def _host(address: str) -> str:
    try:
        return urlsplit(f"//{address}").hostname or ""
    except ValueError:
        return ""


class Guard:
    def __init__(self, settings: Web) -> None:
        self._token = settings.token.get_secret_value().encode() if settings.token else None
        # A browser shares a host's cookies among its ports, so each token's cookie has a name of its own.
        name, self.cookie = (
            hmac.new(self._token or b"", part, "sha256").hexdigest() for part in (b"name", b"value")
        )
        self.cookie_name = f"vedette-{name[:4]}"
        self._failures: deque[tuple[str, float]] = deque(maxlen=1000)

    def _authorised(self, request: Request) -> tuple[int, str] | None:
        assert self._token
        if hmac.compare_digest(request.cookies.get(self.cookie_name, "").encode(), self.cookie.encode()):
            return None
        if not (offered := request.headers.get("authorization", "").removeprefix("Bearer ")):
            return 401, "Give the token."
        address, now = request.client.host if request.client else "", time.monotonic()
        if sum(who == address and now - when < _WITHIN for who, when in self._failures) >= _MOST_FAILURES:
            return 429, "Too many wrong tokens. Wait a minute."
        if hmac.compare_digest(offered.encode("latin-1"), self._token):
            return None
        self._failures.append((address, now))
        return 401, "That is not the token."

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        # Another site can point a name of its own at this machine, and would then count as the same origin.
        if not self._token and not is_loopback(_host(headers.get("host", ""))):
            return 403, "Without a token, the page answers only as localhost."
        if request.method == "GET" and (path == "/" or path.startswith("/static/")):
            return None  # the empty page, which holds nothing of the site
        foreign = "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
        if foreign or headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return 403, "Other sites may not use this page."
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGEST_REQUEST:
            return 413, f"A request needs a Content-Length of at most {LARGEST_REQUEST}."
        return self._authorised(request) if self._token else None

    async def __call__(self, request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = self._refusal(request)
        response = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else await proceed(request)
        lasting = response.status_code == 200 and request.scope["path"].startswith("/api/media/")
        response.headers.update(
            _HEADERS | {"Cache-Control": "private, max-age=3600" if lasting else "no-store"}
        )
        return response
