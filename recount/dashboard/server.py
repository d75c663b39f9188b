"""Starts the HTTP server."""

import os
import signal
import threading
from pathlib import Path
from typing import Any

from fastapi import Depends
from gradio.utils import get_upload_folder
from starlette.middleware import Middleware
from starlette.responses import FileResponse
from starlette.routing import Route

from db import open_database
from judge.concurrency import get_space_core_count
from judge.errors import OptionHint, RecountError
from judge.staging import create_staging_directory
from leaderboard.audit import LOCAL_OWNER, Workspace
from leaderboard.report.rendering import PLOTLY_JS_PATH
from recount.dashboard import files, layout, workers
from recount.dashboard.bundled import BUNDLED_NAMES, DEFAULT_KEY, BundledAudits
from recount.dashboard.jobs import preload_module
from recount.dashboard.middleware import RouteAllowlistMiddleware, SessionMiddleware, validate_file_references
from recount.dashboard.selection import load_selection
from recount.dashboard.session import AppContext, Session
from recount.dashboard.settings import load_settings

# The number of open pages whose `gr.State` values Gradio retains.
MAX_PAGE_STATES = 500
# Storing the other bundled audits takes seconds of CPU, which must not delay the first page.
PRELOAD_DELAY_SECONDS = 8


def serve_dashboard(port: int | None = None, open_browser: bool = False, **options: Any) -> None:
    """Serve until SIGINT or SIGTERM. `options` are the arguments of `load_settings`."""
    settings = load_settings(**options)
    database = open_database(settings.database_url)
    if core_count := get_space_core_count():
        # Job processes inherit it, and torch sizes its thread pool from it.
        os.environ.setdefault("OMP_NUM_THREADS", str(core_count))
    preload_module(workers.__name__)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Gradio passes a file to a handler only if it is inside Gradio's upload directory.
    with create_staging_directory(Path(get_upload_folder()).resolve()) as temp_directory:
        temp_directory.chmod(0o700)
        context = AppContext(settings, database, temp_directory, BundledAudits(temp_directory))
        _preload_ranking(context, DEFAULT_KEY)
        threading.Thread(target=_warm_table_cache, args=(Workspace(database),), daemon=True).start()
        stopped = threading.Event()
        threading.Thread(
            target=files.remove_expired_uploads_periodically, args=(temp_directory, stopped), daemon=True
        ).start()
        preloader = threading.Thread(target=_preload_bundled_rankings, args=(context, stopped), daemon=True)
        preloader.start()
        try:
            _launch_gradio(context, port, open_browser)
        finally:
            stopped.set()
            context.job_manager.cancel_all_jobs()
            preloader.join()


def _preload_ranking(context: AppContext, key: str) -> None:
    if selection := load_selection(Session(LOCAL_OWNER, context), key):
        _ = selection.diff


def _preload_bundled_rankings(context: AppContext, stopped: threading.Event) -> None:
    stopped.wait(PRELOAD_DELAY_SECONDS)
    for key in BUNDLED_NAMES:
        if not stopped.is_set():
            _preload_ranking(context, key)


def _warm_table_cache(workspace: Workspace) -> None:
    """Load the verdict table of the newest audit, which the local user is most likely to open first."""
    for info in workspace.list_audits()[:1]:
        workspace.open(info.id).table()


def _launch_gradio(context: AppContext, port: int | None, open_browser: bool) -> None:
    settings = context.settings
    if settings.zero_gpu:
        import spaces

        # ZeroGPU stops a Space that declares no GPU function, and Recount has no other.
        spaces.GPU(lambda: None)
    blocks = layout.build_blocks(settings)
    routes = [
        Route(files.UPLOAD_ROUTE, files.receive_upload, methods=["POST"]),
        Route(f"/{layout.PLOTLY_URL}", lambda _: FileResponse(PLOTLY_JS_PATH)),
        files.create_download_route(layout.DOWNLOAD_WRITERS),
    ]
    try:
        blocks.launch(
            server_name=settings.host,
            server_port=port,
            inbrowser=open_browser,
            share=False,
            # Otherwise Gradio exits if its startup request takes over 3 s, as it can under CPU load.
            _frontend=False,
            ssr_mode=False,
            mcp_server=False,
            run_history=False,
            enable_monitoring=False,
            num_workers=0,
            max_file_size=f"{settings.limits.upload_mb}mb" if settings.shared else None,
            footer_links=["api"],
            state_session_capacity=MAX_PAGE_STATES,
            theme=layout.create_theme(),
            head=layout.render_page_head(),
            css_paths=layout.STYLESHEET_PATH,
            app_kwargs={
                "routes": routes,
                "middleware": [Middleware(SessionMiddleware, context), Middleware(RouteAllowlistMiddleware)],
                "dependencies": [Depends(validate_file_references)],
            },
        )
    except OSError as error:
        if blocks.is_running:
            raise
        hints = [OptionHint("To choose a free port", "port")]
        raise RecountError(f"Cannot listen on {settings.host}.", hints=hints) from error
