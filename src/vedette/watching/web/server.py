"""Serving the page, on a thread of its own."""

import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST

from vedette.utils.errors import VedetteError
from vedette.watching.config.site import Web
from vedette.watching.watcher import Watcher
from vedette.watching.web.guard import Guard
from vedette.watching.web.history import history_routes
from vedette.watching.web.live import live_routes
from vedette.watching.web.metrics import Metrics
from vedette.watching.web.status import status_routes

_STATIC = Path(__file__).with_name("static")
_USUAL_PORT = 8340


def _refused(_request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):  # its own answer echoes the input, which may not be JSON
        first = error.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 422)
    if isinstance(error, OSError):
        return JSONResponse({"detail": f"The watcher cannot use its disk: {error.strerror or error}."}, 507)
    return JSONResponse({"detail": str(error)}, 400)


def _app(watcher: Watcher) -> FastAPI:
    app, metrics = FastAPI(openapi_url=None), Metrics(watcher)
    guard = Guard(watcher.site.web, watcher.media_store.folder.parent)
    app.add_middleware(GZipMiddleware, compresslevel=1)  # dozens of alarms would otherwise fill a slow link
    app.middleware("http")(guard)
    for kind in (VedetteError, OSError, OverflowError, RequestValidationError):
        app.add_exception_handler(kind, _refused)
    app.include_router(guard.routes())
    app.include_router(status_routes(watcher))
    app.include_router(live_routes(watcher))
    app.include_router(history_routes(watcher))
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/")
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/metrics")
    def figures() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    return app


def _listen(settings: Web, preferred: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    if not settings.port:
        for port in filter(None, (preferred, _USUAL_PORT if settings.port is None else None)):
            with suppress(OSError):  # another program has it, so any free port will do
                return socket.create_server((settings.host, port), family=family)
    try:
        return socket.create_server((settings.host, settings.port or 0), family=family)
    except OSError as error:
        raise VedetteError(f"web: {error.strerror}. Choose another `host` or `port`.") from error


@contextmanager
def serving(watcher: Watcher, port: int | None = None) -> Iterator[str]:
    """Serves the page and yields its address. `port` is tried first if the site file names none, or 0."""
    settings = watcher.site.web
    config = uvicorn.Config(
        _app(watcher),
        log_config=None,
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        limit_concurrency=200,
        timeout_graceful_shutdown=1,
        ssl_certfile=settings.certificate,
        ssl_keyfile=settings.key,
    )
    try:
        config.load()
    except ssl.SSLError as error:
        raise VedetteError(
            f"web: `certificate` and `key` must be a matching pair of PEM files ({error})."
        ) from error
    with _listen(settings, port) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(config)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        address = f"{'https' if settings.certificate else 'http'}://{host}:{listener.getsockname()[1]}/"
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join(3)
