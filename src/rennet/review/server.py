"""The review page's server. It listens on loopback, and answers only its own page."""

import mimetypes
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from rennet.archive.snapshot import Stored
from rennet.base.errors import RennetError
from rennet.report.thumbnails import thumbnail
from rennet.review import browsing
from rennet.review.galleries import Galleries
from rennet.review.run import Run
from rennet.review.saved import SavedCalls
from rennet.review.session import NewRunError, Session
from rennet.review.truth import TruthCalls

HOST = "127.0.0.1"
# The sizes of pictures. There are few, so that the browser's cache serves most requests.
SIDES, USUAL_SIDE = (96, 160, 256, 448, 768, 1280), 448
# On Windows, Python's guess of a media type comes from the registry, which may be wrong.
MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_app(session: Session) -> Starlette:
    for suffix, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    galleries, truth, saved = Galleries(session), TruthCalls(session), SavedCalls(session)
    calls: list[Callable[..., Any]] = [
        *(session.describe, session.undo),
        *(galleries.items, galleries.cards, galleries.progress, galleries.decide),
        galleries.merged_classes,
        *(truth.truth_queue, truth.truth_answer, truth.truth_progress),
        *(truth.truth_margins, truth.truth_estimate),
        *(saved.saved_rows, saved.saved_change),
        *browsing.calls(session),
    ]
    return Starlette(
        routes=[
            *(Route(f"/api/{call.__name__}", _endpoint(call), methods=["POST"]) for call in calls),
            Route("/images/{md5}", _pictures(session, Run.image)),
            Route("/test-images/{md5}", _pictures(session, Run.test_image)),
            Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
        ],
        middleware=[
            # Against DNS rebinding: a site that points its name at this machine still sends that
            # name.
            Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost", "[::1]"]),
            Middleware(BaseHTTPMiddleware, dispatch=_own_page_only),
        ],
        exception_handlers={RennetError: _refusal, OSError: _refusal},
    )


def _pictures(
    session: Session, find: Callable[[Run, str], Stored | None]
) -> Callable[[Request], Response]:
    def picture(request: Request) -> Response:
        if (source := find(session.run(), request.path_params["md5"])) is None:
            return PlainTextResponse("No such image is under review.", 404)
        asked = request.query_params.get("side", "")
        least = int(asked[:6]) if asked.isdecimal() else USUAL_SIDE
        side = next((side for side in SIDES if side >= least), SIDES[-1])
        kept = {"Cache-Control": "private, max-age=86400, immutable"}
        return Response(thumbnail(source, side, 85), headers=kept, media_type="image/jpeg")

    return picture


def _endpoint(call: Callable[..., Any]) -> Callable[[Request], Awaitable[Response]]:
    checked = validate_call(call)

    async def answer(request: Request) -> Response:
        # Against cross-site requests: a form can't send this type, and another site's script needs
        # a CORS preflight, which this server never grants.
        if request.headers.get("content-type") != "application/json":
            return PlainTextResponse("Send application/json.", 415)
        try:
            arguments = dict(await request.json())
            result = await run_in_threadpool(checked, **arguments)
            return result if isinstance(result, Response) else JSONResponse({"result": result})
        except (KeyError, TypeError, ValueError):
            return PlainTextResponse("The page is out of date. Reload it.", 400)

    return answer


def _refusal(request: Request, error: Exception) -> Response:
    """Send an error as JSON for the page to show. A refused decision is a normal 200 reply."""
    answer = {"error": str(error), "new_run": isinstance(error, NewRunError)}
    return JSONResponse(answer, 200 if request.method == "POST" else 409)


async def _own_page_only(request: Request, answer: RequestResponseEndpoint) -> Response:
    own_origin = f"http://{request.headers['host']}"
    site = request.headers.get("sec-fetch-site", "none")
    if request.headers.get("origin", own_origin) != own_origin or site not in (
        "none",
        "same-origin",
    ):
        return PlainTextResponse("Requests from other sites are refused. Type the address.", 403)
    response = await answer(request)
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")
    return response


def serve(session: Session, port: int, ready: Callable[[str], object]) -> None:
    """Run until interrupted. With a `port` of 0, any free one is taken."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise RennetError(
            f"Port {port} can't be used: {error.strerror}.", "Give another with --port, or none."
        ) from None
    # Without this, Nagle's algorithm delays each reply on a kept-alive connection by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(make_app(session), log_level="warning"))
    server.config.load()
    threading.Thread(target=_warm, args=[session], daemon=True).start()
    ready(f"http://{HOST}:{listener.getsockname()[1]}/")
    server.run([listener])


def _warm(session: Session) -> None:
    """Load what the first screen needs while the browser starts. A request reports any error."""
    with suppress(RennetError, OSError):
        run = session.run()
        browsing.warm(run)
        run.image("")
