"""Serving a page, on a thread of its own."""

import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from vedette.utils.errors import Conflict, VedetteError
from vedette.web.access import Access
from vedette.web.guard import Guard


def _refused(_request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):  # its own answer echoes the input, which may not be JSON
        first = error.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 422)
    if isinstance(error, OSError):
        return JSONResponse({"detail": f"Vedette cannot use its disk: {error.strerror or error}."}, 507)
    return JSONResponse({"detail": str(error)}, 409 if isinstance(error, Conflict) else 400)


def page_app(package: str, access: Access, sessions: Path) -> FastAPI:
    """A guarded app that serves the `static` folder of `package` together with the shared one."""
    app, guard = FastAPI(openapi_url=None), Guard(access, sessions)
    app.add_middleware(GZipMiddleware, compresslevel=1)  # dozens of alarms would otherwise fill a slow link
    app.middleware("http")(guard)
    for kind in (VedetteError, OSError, OverflowError, RequestValidationError):
        app.add_exception_handler(kind, _refused)
    app.include_router(guard.routes())
    app.mount("/static", StaticFiles(packages=[(package, "static"), ("vedette.web", "static")]))

    @app.get("/")
    def page() -> Response:
        return FileResponse(str(files(package) / "static/index.html"))

    return app


def _listen(settings: Access, usual: int, preferred: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    if not settings.port:
        for port in filter(None, (preferred, usual if settings.port is None else None)):
            with suppress(OSError):  # another program has it, so any free port will do
                return socket.create_server((settings.host, port), family=family)
    try:
        return socket.create_server((settings.host, settings.port or 0), family=family)
    except OSError as error:
        raise VedetteError(f"web: {error.strerror}. Choose another `host` or `port`.") from error


@contextmanager
def serve(app: FastAPI, settings: Access, usual: int, port: int | None = None) -> Iterator[str]:
    """Serves the page and yields its address. If `settings` fix no port, `port` and `usual` are tried."""
    config = uvicorn.Config(
        app,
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
    with _listen(settings, usual, port) as listener:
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
