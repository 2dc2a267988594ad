"""A local web page for reviewing a collection's hands. See docs/collections.md."""

import logging
import secrets
import socket

import flask
import waitress  # type: ignore[import-untyped]
from werkzeug.exceptions import HTTPException

from ...collection import Collection
from ...progress import Progress, silent
from ..rendering import render
from .deciding import deciding
from .looking import looking, thumbnail
from .session import Session

__all__ = ["ReviewServer"]

_HOST = "127.0.0.1"
_THREADS = 8  # More than a browser's connections, so that a view never waits behind thumbnails.
_MOST_REQUEST_BYTES = 32_000_000  # Naming a hand sends the names of all its pages.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'; script-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class ReviewServer:
    """Listens from the start. `run` answers at `address` until it is interrupted."""

    def __init__(self, collection: Collection, port: int = 0, progress: Progress = silent) -> None:
        listener, token = socket.create_server((_HOST, port)), secrets.token_urlsafe(24)
        port = listener.getsockname()[1]
        self.address = f"http://{_HOST}:{port}/{token}/"
        app = _application(Session(collection, progress), token, {f"{_HOST}:{port}", f"localhost:{port}"})
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self.run = waitress.create_server(
            app, sockets=[listener], threads=_THREADS, max_request_body_size=_MOST_REQUEST_BYTES
        ).run


def _application(session: Session, token: str, hosts: set[str]) -> flask.Flask:
    """The token is part of every path. A cookie would also be sent to the other ports of this computer."""
    app = flask.Flask(__name__, static_folder=None)
    app.config.update(MAX_FORM_MEMORY_SIZE=_MOST_REQUEST_BYTES)
    for views in looking, deciding:
        app.register_blueprint(views, url_prefix=f"/{token}")

    for endpoint, view in app.view_functions.items():
        if view is not thumbnail:
            app.view_functions[endpoint] = session.thumbnails.paused()(view)

    @app.before_request
    def guard() -> flask.Response | None:
        request = flask.request
        host, given = request.headers.get("Host"), request.path[1:].partition("/")[0]
        is_own = host in hosts and request.headers.get("Origin") in (None, f"http://{host}")
        if not (is_own and secrets.compare_digest(given.encode(), token.encode())):
            return flask.Response("Open the address that `writerid-fast review` printed.", 403, mimetype="text/plain")
        flask.g.session = session
        return None

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def explain(error: Exception) -> tuple[bytes, int]:
        message, status = (
            (error.description, error.code or 500) if isinstance(error, HTTPException) else (str(error), 409)
        )
        return render("review/error.html", collection=session.collection, message=message), status

    for kind in HTTPException, ValueError, OSError, RuntimeError:
        app.register_error_handler(kind, explain)
    return app
