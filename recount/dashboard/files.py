"""Per-session uploads and downloads. Both bypass Gradio's cache, which is public by URL."""

import math
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from gradio.route_utils import upload_fn
from gradio.routes import file_upload_statuses
from markupsafe import Markup
from starlette.background import BackgroundTask
from starlette.formparsers import MultiPartException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from judge.errors import RecountError
from leaderboard.readers.options import MB
from recount.dashboard.errors import format_error
from recount.dashboard.session import Session

UPLOAD_ROUTE = "/gradio_api/upload"
UPLOAD_RETENTION_SECONDS = 3600
CLEANUP_INTERVAL_SECONDS = 60
# A client can reset its quota by dropping its cookie, so this bound applies to all visitors together.
MIN_FREE_DISK_BYTES = 200 * MB

# Called with the session, the query parameters and the output path.
type DownloadWriter = Callable[[Session, Mapping[str, str], Path], None]


async def receive_upload(request: Request) -> Response:
    session: Session = request.state.session
    if session.limits and shutil.disk_usage(session.context.temp_directory).free < MIN_FREE_DISK_BYTES:
        return PlainTextResponse("This server's disk is full.", 507)
    directory = session.upload_directory / secrets.token_hex(8)
    upload_id = request.query_params.get("upload_id")
    progress = file_upload_statuses if upload_id else None
    try:
        paths, _, _ = await upload_fn(request, str(directory), math.inf, upload_id, upload_progress=progress)
    except MultiPartException as error:
        return PlainTextResponse(error.message, 400)
    except OSError as error:
        shutil.rmtree(directory, ignore_errors=True)
        return PlainTextResponse(f"The upload could not be saved: {error.strerror}.", 507)
    if session.limits:
        _evict_oldest_uploads(session.upload_directory, session.limits.upload_mb * MB)
    return JSONResponse(paths)


def resolve_uploads(session: Session, client_paths: Iterable[str | Path]) -> list[Path]:
    """Raise RecountError unless each of `client_paths` is a file in the session's upload directory."""
    paths = [Path(path).resolve() for path in client_paths]
    if not all(path.is_relative_to(session.upload_directory) and path.is_file() for path in paths):
        raise RecountError("The upload is no longer on the server. Add the file again.")
    return paths


def remove_uploads(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def _evict_oldest_uploads(upload_directory: Path, max_bytes: int) -> None:
    total_bytes = 0
    for directory in sorted(upload_directory.iterdir(), key=lambda path: -path.stat().st_mtime):
        total_bytes += sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
        if total_bytes > max_bytes:
            shutil.rmtree(directory, ignore_errors=True)


def remove_expired_uploads_periodically(temp_directory: Path, stopped: threading.Event) -> None:
    """Remove the uploads older than `UPLOAD_RETENTION_SECONDS`, until `stopped` is set."""
    while not stopped.wait(CLEANUP_INTERVAL_SECONDS):
        for directory in temp_directory.glob("uploads/*/*"):
            with suppress(OSError):
                if directory.stat().st_mtime < time.time() - UPLOAD_RETENTION_SECONDS:
                    shutil.rmtree(directory)


def build_download_url(filename: str, **query: Any) -> str:
    """Return a URL relative to the page. Parameters whose value is None are omitted."""
    parameters = {name: value for name, value in query.items() if value is not None}
    return f"download/{filename}?{urlencode(parameters)}"


def render_download_link(filename: str, label: str, **query: Any) -> Markup:
    url = build_download_url(filename, **query)
    return Markup('<a class="download" href="{}" download>{}</a>').format(url, label)


def create_download_route(writers: Mapping[str, DownloadWriter]) -> Route:
    """Return a route that writes a file of `writers` for each request, and deletes it after sending."""

    def send_download(request: Request) -> Response:
        session, filename = request.state.session, request.path_params["filename"]
        if filename not in writers:
            return PlainTextResponse("There is no such download.", 404)
        directory = Path(tempfile.mkdtemp(dir=session.context.temp_directory))
        cleanup = BackgroundTask(shutil.rmtree, directory)
        try:
            writers[filename](session, request.query_params, directory / filename)
        except RecountError as error:
            return PlainTextResponse(format_error(error), 404, background=cleanup)
        headers = {"Cache-Control": "no-store"}
        return FileResponse(directory / filename, filename=filename, headers=headers, background=cleanup)

    return Route("/download/{filename}", send_download)
