"""The control-room page."""

from contextlib import AbstractContextManager

from fastapi import Response
from prometheus_client import CONTENT_TYPE_LATEST

from vedette.watching.config.site import Web
from vedette.watching.watcher import Watcher
from vedette.watching.web.history import history_routes
from vedette.watching.web.live import live_routes
from vedette.watching.web.metrics import Metrics
from vedette.watching.web.reviews import review_routes
from vedette.watching.web.status import status_routes
from vedette.web.server import page_app, serve

_USUAL_PORT = 8340


def serving(watcher: Watcher, web: Web, port: int | None = None) -> AbstractContextManager[str]:
    """Serves the page and yields its address. `port` is tried first if the site file names none, or 0."""
    access, metrics = web.access, Metrics(watcher)
    app = page_app("vedette.watching.web", access, watcher.media_store.folder.parent / "sessions.json")
    for routes in (status_routes, live_routes, history_routes, review_routes):
        app.include_router(routes(watcher))

    @app.get("/metrics")
    def figures() -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    return serve(app, access, _USUAL_PORT, port)
