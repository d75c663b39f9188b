"""`make rehearse-space`: uploads to a stub Hub, then builds and runs the files as Spaces does."""

import os
import shutil
import socket
import subprocess

import psutil
import pytest
from playwright.sync_api import expect

from tests.deployment.checkout import FRONT_MATTER
from tests.deployment.environments import Environment, run_browser_audit, run_server
from tests.deployment.stub_hub import SPACE_ID
from tests.recount.dashboard import ui
from tests.recount.dashboard.helpers import TIMEOUT_MS

USER_ID = os.geteuid() or 1000
RUN_AS_USER = {"user": USER_ID, "group": USER_ID, "extra_groups": []} if os.geteuid() == 0 else {}
HOT_RELOAD_PORT = 7887
TEMPORARY_STORAGE_NOTICE = "Audits on this Space last until its next restart"
SPACE_VARIABLES = {
    "SYSTEM": "spaces",
    "SPACE_ID": SPACE_ID,
    "SPACE_AUTHOR_NAME": "someone",
    "SPACE_REPO_NAME": "recount",
    "SPACE_TITLE": FRONT_MATTER["title"],
    "CPU_CORES": "2",
    "MEMORY": "16Gi",
    "ACCELERATOR": "none",
    # A Space binds to 0.0.0.0. Tests bind to loopback only.
    "GRADIO_SERVER_NAME": "127.0.0.1",
    "SPACE_HOST": "127.0.0.1",
}


@pytest.fixture(scope="module")
def image(checkout, environments_directory, tmp_path_factory):
    python, version = os.environ.get("SPACE_PYTHON"), FRONT_MATTER["python_version"]
    if not python or subprocess.check_output([python, "--version"], text=True).split()[1] != version:
        pytest.fail(f"Set SPACE_PYTHON to a Python {version}, the Space's.", pytrace=False)
    image = Environment(python, environments_directory / f"space-{version}")
    image.install("datasets", "huggingface_hub", "requests")
    requirements_path = shutil.copy(checkout / "requirements.txt", tmp_path_factory.mktemp("mounted"))
    image.install("-r", requirements_path, f"gradio[oauth,mcp]=={FRONT_MATTER['sdk_version']}", "spaces")
    return image


@pytest.fixture
def start_space(image, checkout, hub, unreachable_hub_variables, public_directory):
    """Yield a launcher. Each call resets the home directory and preloads the model into it."""
    hub.run_deploy_script(checkout, SPACE_ID).check_returncode()
    app_directory, home_directory = public_directory / "app", public_directory / "home"
    for path, content in hub.files.items():
        (app_directory / path).parent.mkdir(parents=True, exist_ok=True)
        (app_directory / path).write_bytes(content)
    # The user cannot write to the image, and would recompile every import in every process.
    bytecode_directory = image.bin.parent / "bytecode"
    bytecode_directory.mkdir(exist_ok=True)
    shutil.chown(bytecode_directory, USER_ID)

    def start_server(**variables):
        env = image.build_variables(create_empty_user_directory(home_directory)) | {
            "PYTHONPYCACHEPREFIX": str(bytecode_directory)
        }
        for model, files, *commit in map(str.split, FRONT_MATTER["preload_from_hub"]):
            download_command = [
                "hf",
                "download",
                model,
                *files.split(","),
                *(f"--revision={name}" for name in commit),
            ]
            subprocess.run(download_command, cwd=home_directory, env=env, check=True, **RUN_AS_USER)
        env |= SPACE_VARIABLES | unreachable_hub_variables | variables
        return run_server(["python", FRONT_MATTER["app_file"]], env, cwd=app_directory, **RUN_AS_USER)

    # On a Space, Gradio opens a server for reloading code on every interface. Binding its port prevents that.
    with socket.create_server(("127.0.0.1", HOT_RELOAD_PORT)):
        yield start_server


@pytest.fixture
def open_page(browser):
    """A script error or a request to another host fails the test."""
    errors = set()

    def block_request(route):
        errors.add(route.request.url)
        route.abort()

    def create_page(server, **options):
        page = browser.new_page(**options)
        page.set_default_timeout(TIMEOUT_MS)
        page.route(lambda url: not url.startswith(server.url), block_request)
        page.on("pageerror", lambda error: errors.add(str(error)))
        page.goto(server.url)
        expect(page.locator("#headline .rc-summary")).to_be_visible()
        return page

    yield create_page
    for context in browser.contexts:
        context.close()
    assert not errors


def create_empty_user_directory(directory):
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    shutil.chown(directory, USER_ID)
    return directory


def test_cpu_space_runs_audit_and_warns_of_temporary_storage(
    start_space, open_page, answers_path, expected_scores
):
    with start_space() as server:
        assert psutil.Process(server.pid).uids().effective != 0
        page = open_page(server)
        expect(page.get_by_text(TEMPORARY_STORAGE_NOTICE)).to_be_visible()
        assert run_browser_audit(page, answers_path) == expected_scores
        expect(ui.find_audit_row(page, "Sums")).to_be_visible()


def test_zerogpu_space_keeps_audit_in_mounted_directory_across_restart(
    start_space, open_page, answers_path, expected_scores, hub, public_directory
):
    variables = {
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": hub.url,
        "RECOUNT_DB": str(create_empty_user_directory(public_directory / "bucket") / "recount.db"),
    }
    with start_space(**variables) as server:
        # ZeroGPU requires a startup report, which `spaces` sends only if a GPU function is registered.
        assert hub.startup_report_count == 1
        page = open_page(server)
        expect(page.get_by_text(TEMPORARY_STORAGE_NOTICE)).to_have_count(0)
        assert run_browser_audit(page, answers_path) == expected_scores
        cookies = page.context.storage_state()
        page.close()
    with start_space(**variables) as server:
        expect(ui.find_audit_row(open_page(server, storage_state=cookies), "Sums")).to_be_visible()
