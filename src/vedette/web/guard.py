"""Who may use the page: this machine's own browser or a holder of the token, and never another site."""

import hmac
import time
import unicodedata
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse

from vedette.web.access import Access, is_loopback
from vedette.web.sessions import Sessions

ANYONE = "operator"  # the name of whoever has the shared token, or needs none
LARGEST_REQUEST = 1_000_000  # bytes
_MOST_FAILURES, _WITHIN = 20, 60.0  # wrong tokens in so many seconds, from one address
_REMEMBERED = 400 * 86400  # seconds, the longest that browsers keep a cookie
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


def _canonical(token: str) -> bytes:
    """Keyboards differ in how they compose accents, and HTTP drops the spaces round a header's value."""
    return unicodedata.normalize("NFC", token).strip().encode(errors="surrogatepass")


def _offered(request: Request) -> bytes:
    """The bearer token, sent as UTF-8, or as Latin-1 by clients such as Python's `requests`."""
    text = request.headers.get("authorization", "").removeprefix("Bearer ")  # decoded as Latin-1
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return _canonical(text)


def _operator(request: Request) -> str:
    return str(getattr(request.state, "holder", [ANYONE])[0])


Operator = Annotated[str, Depends(_operator)]  # for a route: the name of whoever asks


class Guard:
    def __init__(self, settings: Access, sessions: Path) -> None:
        tokens = [(ANYONE, settings.token), *settings.operators.items()]
        self._tokens = [(name, _canonical(token)) for name, token in tokens if token]
        self._locked = bool(self._tokens)
        # A browser shares a host's cookies among its ports, so each site's cookie has a name of its own.
        key = _canonical(settings.token or "")
        self._cookie = f"vedette-{hmac.new(key, bytes(sessions.parent.absolute()), 'sha256').hexdigest()[:4]}"
        self._sessions = Sessions(sessions)
        self._failures: deque[tuple[str, float]] = deque(maxlen=1000)

    def _signed_in(self, request: Request) -> tuple[str, bytes] | None:
        """The name and token of the request's session, if it has one."""
        cookie = request.cookies.get(self._cookie, "")
        return next((one for one in self._tokens if self._sessions.has(cookie, one[1])), None)

    def routes(self) -> APIRouter:
        """Signing in and out. A request reaches these only once it has passed the guard."""
        api = APIRouter(prefix="/api")

        @api.get("/session")
        def session(request: Request) -> dict[str, bool | str]:
            return {"signed_in": bool(self._signed_in(request)), "operator": _operator(request)}

        @api.post("/login")
        def login(request: Request, response: Response) -> None:
            if self._locked and not self._signed_in(request):
                cookie, secure = self._sessions.begin(request.state.holder[1]), request.url.scheme == "https"
                response.set_cookie(
                    self._cookie, cookie, _REMEMBERED, httponly=True, samesite="strict", secure=secure
                )

        @api.post("/logout")
        def logout(request: Request, response: Response) -> None:
            if holder := self._signed_in(request):
                self._sessions.end(request.cookies[self._cookie], holder[1])
            response.delete_cookie(self._cookie, httponly=True, samesite="strict")

        return api

    def _authorised(self, request: Request) -> tuple[int, str] | None:
        if holder := self._signed_in(request):
            request.state.holder = holder
            return None
        if not (offered := _offered(request)):
            return 401, "Give the token."
        address, now = request.client.host if request.client else "", time.monotonic()
        if sum(who == address and now - when < _WITHIN for who, when in self._failures) >= _MOST_FAILURES:
            return 429, "Too many wrong tokens. Wait a minute."
        if holders := [one for one in self._tokens if hmac.compare_digest(offered, one[1])]:
            request.state.holder = holders[0]
            return None
        self._failures.append((address, now))
        return 401, "That is not the token."

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        # Another site can point a name of its own at this machine, and would then count as the same origin.
        if not self._locked and not is_loopback(_host(headers.get("host", ""))):
            return 403, "Without a token, the page answers only as localhost."
        if request.method == "GET" and (path == "/" or path.startswith("/static/")):
            return None  # the empty page, which holds nothing of the site
        foreign = "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
        if foreign or headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return 403, "Other sites may not use this page."
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGEST_REQUEST:
            return 413, f"A request needs a Content-Length of at most {LARGEST_REQUEST}."
        return self._authorised(request) if self._locked else None

    async def __call__(self, request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = self._refusal(request)
        response = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else await proceed(request)
        lasting = response.status_code == 200 and request.scope["path"].startswith("/api/media/")
        response.headers.update(
            _HEADERS | {"Cache-Control": "private, max-age=3600" if lasting else "no-store"}
        )
        response.headers.add_vary_header("Cookie")  # cached snapshots are out of reach after signing out
        return response
