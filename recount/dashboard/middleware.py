"""ASGI middleware that assigns each request a session, and restricts Gradio's HTTP interface."""

import hashlib
import re
import secrets
from urllib.parse import urlsplit

from fastapi import HTTPException
from gradio_client.utils import is_file_obj, traverse
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from judge.errors import RecountError
from leaderboard.audit import LOCAL_OWNER
from leaderboard.readers.options import MB
from recount.dashboard.files import UPLOAD_ROUTE, resolve_uploads
from recount.dashboard.session import AppContext, Session
from recount.dashboard.settings import LOOPBACK_HOSTS

COOKIE_NAME = "recount_visitor"
COOKIE_MAX_AGE_SECONDS = 365 * 24 * 3600
PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
MAX_REQUEST_BYTES = 2 * MB
# Excludes the routes that serve or proxy files, copy a session's values, or run other programs.
ALLOWED_GRADIO_ROUTES = re.compile(
    r"/gradio_api/(info|openapi\.json|app_id|startup-events|upload|upload_progress|cancel|reset"
    r"|(queue|run|call|heartbeat)/.+)/?"
)


class SessionMiddleware:
    """Sets `request.state.session`. A visitor's owner id derives only from the secret in the cookie."""

    def __init__(self, app: ASGIApp, context: AppContext) -> None:
        self.app = app
        self.context = context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            request = HTTPConnection(scope)
            owner, is_new = LOCAL_OWNER, False
            if self.context.settings.shared or not is_local_request(request):
                secret = request.cookies.get(COOKIE_NAME, "")
                if is_new := not secret:
                    secret = secrets.token_urlsafe(32)
                    send = _add_cookie_header(send, secret, request)
                # Only the hash is stored, so a copy of the database contains no valid cookie.
                owner = hashlib.sha256(secret.encode()).hexdigest()[:32]
            request.state.session = Session(owner, self.context, is_new)
        await self.app(scope, receive, send)


def is_local_request(request: HTTPConnection) -> bool:
    """Return False if a proxy, a tunnel, DNS rebinding or another site's page may have sent `request`."""
    # By default, nginx's proxy_pass adds no header and rewrites Host, but it uses HTTP/1.0.
    if request.scope["http_version"] == "1.0" or any(header in request.headers for header in PROXY_HEADERS):
        return False
    origins = request.headers.getlist("origin")
    try:
        return {request.url.hostname, *(urlsplit(origin).hostname for origin in origins)} <= LOOPBACK_HOSTS
    except ValueError:
        return False


def _add_cookie_header(send: Send, secret: str, request: HTTPConnection) -> Send:
    is_https = request.headers.get("x-forwarded-proto", request.url.scheme).startswith("https")
    # A Space is embedded in a cross-site iframe, where browsers store only partitioned cookies.
    attributes = "SameSite=None; Secure; Partitioned" if is_https else "SameSite=Lax"
    cookie = f"{COOKIE_NAME}={secret}; Path=/; Max-Age={COOKIE_MAX_AGE_SECONDS}; HttpOnly; {attributes}"

    async def send_with_cookie(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).append("set-cookie", cookie)
        await send(message)

    return send_with_cookie


class RouteAllowlistMiddleware:
    """Returns 404 for the Gradio routes that Recount does not use, and limits the request body size."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, app = scope.get("path", ""), self.app
        if path.startswith("/gradio_api/") and not ALLOWED_GRADIO_ROUTES.fullmatch(path):
            app = PlainTextResponse("This route is disabled.", 404)
        elif path != UPLOAD_ROUTE:
            app = RequestBodyLimitMiddleware(app, MAX_REQUEST_BYTES)
        elif limits := scope["state"]["session"].limits:
            app = RequestBodyLimitMiddleware(app, limits.upload_mb * MB)
        await app(scope, receive, send)


async def validate_file_references(request: Request) -> None:
    """Reject any file object that is not the session's upload. Gradio would open any URL or cached file."""
    if request.method != "POST" or not await request.body():
        return
    try:
        body = await request.json()
        traverse(body, lambda file: resolve_uploads(request.state.session, [file["path"]]), is_file_obj)
    except (RecountError, ValueError) as error:
        raise HTTPException(400, str(error)) from error
