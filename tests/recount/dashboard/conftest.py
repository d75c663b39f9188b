import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.paths import REPOSITORY_ROOT
from tests.recount.dashboard.helpers import TIMEOUT_MS, TIMEOUT_SECONDS, build_answers, write_jsonl

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]

expect.set_options(timeout=TIMEOUT_MS)


class ServerProcess:
    """The dashboard in a subprocess, on loopback, with its data in `directory`."""

    def __init__(self, directory, options, environment):
        self.directory = directory
        self.options = options
        self.environment = environment
        self.start()

    def start(self):
        temp_directory = self.directory / "temp"
        temp_directory.mkdir(exist_ok=True)
        inherited_variables = {name: value for name, value in os.environ.items() if name != "RECOUNT_DB"}
        directories = {"RECOUNT_HOME": str(self.directory), "GRADIO_TEMP_DIR": str(temp_directory)}
        script = f"from recount.dashboard.server import serve_dashboard; serve_dashboard(**{self.options!r})"
        self.process = subprocess.Popen(
            [sys.executable, "-u", "-c", script],
            cwd=REPOSITORY_ROOT,
            env=inherited_variables | directories | self.environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        matches = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in self.process.stdout)
        self.url = next(match[0] for match in matches if match)

    def stop(self, stop_signal=signal.SIGTERM):
        self.process.send_signal(stop_signal)
        self.process.communicate(timeout=TIMEOUT_SECONDS)

    def restart(self, stop_signal):
        self.stop(stop_signal)
        self.start()

    def list_upload_names(self):
        return [path.name for path in self.directory.glob("temp/*/uploads/**/*") if path.is_file()]


@contextmanager
def run_server(tmp_path_factory, environment=None, **options):
    server = ServerProcess(tmp_path_factory.mktemp("server"), options, environment or {})
    yield server
    server.stop()


@pytest.fixture(scope="module")
def start_server(tmp_path_factory):
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(run_server(tmp_path_factory, *args, **options))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with run_server(tmp_path_factory) as process:
        yield process


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with run_server(tmp_path_factory, shared=True) as process:
        yield process


@pytest.fixture(scope="session")
def browser():
    chromium_path = shutil.which("chromium")
    if chromium_path is None:
        abort_test = pytest.fail if os.environ.get("CI") else pytest.skip
        abort_test("Browser tests need `chromium` on the PATH (Debian: apt-get install chromium).")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_page(browser):
    """Open a server's page in a new browser context. A script error or an external request fails the test."""
    errors = []

    def block_request(route):
        errors.append(route.request.url)
        route.abort()

    def create_page(server, query="", **options):
        context = stack.enter_context(browser.new_context(**options))
        context.set_default_timeout(TIMEOUT_MS)
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), block_request)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.goto(server.url + query)
        expect(page.locator("#headline .rc-summary")).to_be_visible()
        return page

    with ExitStack() as stack:
        yield create_page
    assert not errors


@pytest.fixture
def page(open_page, server):
    return open_page(server)


@pytest.fixture
def answers_path(tmp_path):
    return write_jsonl(tmp_path / "answers.jsonl", build_answers())
