"""Serves the page to its owner alone: on loopback, behind a random token."""

import html
import secrets
import webbrowser
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress.server import create_server
from werkzeug import Response

from tigermatch.errors import InputError, writing_to
from tigermatch.runtime.atomic import replacing
from tigermatch.runtime.locks import Busy, Lock
from tigermatch.ui.app import LONGEST_REQUEST, create_app
from tigermatch.ui.desk import Desks

_HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL = (
    "This address does not open the page. Use the one that `tigermatch ui` printed when it last "
    "started. Your work is all there.\n"
)


class Guard:
    """Passes on only the requests that have the token, and come from the page or from no page.

    The token is the first part of every path. A cookie would also go to every other port.
    """

    def __init__(self, app: WSGIApplication) -> None:
        self._app, self.token = app, secrets.token_urlsafe(32)

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        def start_with_headers(status: str, headers: list[tuple[str, str]], *more: Any) -> Any:
            return start(status, [*(_HEADERS | dict(headers)).items()], *more)

        token, slash, path = environ["PATH_INFO"].removeprefix("/").partition("/")
        if not (secrets.compare_digest(token.encode(), self.token.encode()) and _is_own(environ)):
            return Response(_REFUSAL, 403)(environ, start_with_headers)
        environ |= {"SCRIPT_NAME": f"/{token}", "PATH_INFO": slash + path}
        return self._app(environ, start_with_headers)


def _is_own(environ: WSGIEnvironment) -> bool:
    """Another Host is a site that has pointed its name at this machine."""
    host, origin = environ.get("HTTP_HOST"), environ.get("HTTP_ORIGIN")
    reads = origin is None and environ["REQUEST_METHOD"] in ("GET", "HEAD")
    hosts = [f"{name}:{environ['SERVER_PORT']}" for name in (_HOST, "localhost")]
    return host in hosts and (reads or origin == f"http://{host}")


class Server:
    def __init__(self, desks: Desks, port: int) -> None:
        guard, self._root = Guard(create_app(desks)), desks.root
        try:
            # Up to twice the limit a request gets through, so that the page itself can refuse it.
            server: Any = create_server(
                guard, host=_HOST, port=port, threads=8, max_request_body_size=2 * LONGEST_REQUEST
            )
        except OSError as fault:
            raise InputError(f"Port {port}: {fault.strerror}. Choose another --port.") from None
        self._server = server
        self.address = f"http://{_HOST}:{server.effective_port}/{guard.token}/"
        self.door = self._root / ".open.html"

    def open_browser(self) -> None:
        """By way of a private file, since other users can read a browser's command line."""
        address = html.escape(self.address)
        with writing_to(self._root), replacing(self.door) as draft:
            draft.write_text(
                f'<!doctype html><meta http-equiv="refresh" content="0;url={address}">'
                f'<a href="{address}">Open tigermatch</a>'
            )
        webbrowser.open(self.door.as_uri())

    def run(self) -> None:
        """Until it is interrupted."""
        self._server.run()


@contextmanager
def serving(root: Path, port: int = 0) -> Iterator[Server]:
    """A server for the programmes in this folder. When it ends, their runs are stopped."""
    root = root.resolve()
    with ExitStack() as stack:
        try:
            with writing_to(root):
                root.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context((lock := Lock(root / ".lock")).held(timeout=1))
        except Busy:
            raise InputError(
                f"The page for {root} is already open, in {lock.holder()}. Use that, or stop it."
            ) from None
        stack.callback((desks := Desks(root)).stop)
        server = Server(desks, port)
        stack.callback(server.door.unlink, missing_ok=True)
        desks.standby.prepare()
        yield server
